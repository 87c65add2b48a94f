"""`opwright new`: a workspace for a new backend."""

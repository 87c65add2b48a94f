"""The passes, each a function that rewrites a graph in place."""

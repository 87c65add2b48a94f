# What `opwright conform` may fail on our device, and why. docs/conformance.md describes the keys.

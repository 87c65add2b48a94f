"""The rules with which a backend is built. docs/adding-an-op.md shows them in use."""

load("//tools/rules:backend.bzl", _opwright_backend = "opwright_backend")
load("//tools/rules:op.bzl", _opwright_op = "opwright_op")

opwright_backend = _opwright_backend
opwright_op = _opwright_op

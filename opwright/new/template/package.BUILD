load("@opwright//:defs.bzl", "opwright_backend")

package(default_visibility = ["//visibility:public"])

opwright_backend(
    name = "backend",
    srcs = ["backend.yaml"],
    autoload = "torch_mychip",
    device = "mychip",
    library = False,  # Remove this before you list an op with `impl_ns: opwright::library`.
    ops = ["//ops/vector_mul"],
    project = {"version": "0.1.0"},
    python = ":package",
    target = "//target",
)

py_library(
    name = "package",
    srcs = glob(["torch_mychip/**/*.py"]),
    data = ["torch_mychip/py.typed"],
)

alias(
    name = "wheel",
    actual = ":backend_wheel",
    tags = ["manual"],
)

py_binary(
    name = "python",
    srcs = ["@opwright//tools:python.py"],
    main = "@opwright//tools:python.py",
    tags = ["manual"],
    deps = [
        ":backend",
        "@opwright//opwright/cli",
        "@opwright//opwright/conform",
        "@opwright//opwright/coverage",
        "@opwright//third_party:transformers",
    ],
)

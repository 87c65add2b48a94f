_CONFORM = "@opwright//opwright/conform:__main__.py"

_PYTEST = "@opwright//tools:pytest_main.py"

# Host logic needs neither PyTorch nor the chip, so this builds in seconds.
cc_test(
    name = "tiling_test",
    size = "small",
    srcs = ["tiling_test.cpp"],
    deps = [
        "//ops/vector_mul:vector_mul_host",
        "@opwright//metadef",
        "@opwright//third_party:gtest_main",
    ],
)

py_test(
    name = "device_test",
    srcs = [
        "device_test.py",
        _PYTEST,
    ],
    args = ["$(rootpath device_test.py)"],
    main = _PYTEST,
    deps = [
        "//:backend",
        "@opwright//third_party:pytest",
    ],
)

# PyTorch's own tests of the ops that have kernels. With many ops, raise shard_count.
py_test(
    name = "conform",
    srcs = [_CONFORM],
    args = [
        "--device=mychip",
        "--ops=mul",
        "--dtypes=float32",
        "--no-fallback",
        "--jobs=1",
        "--repeat-with='tools/bazel run //:python -- -m opwright.cli conform'",
    ],
    main = _CONFORM,
    shard_count = 1,
    deps = [
        "//:backend",
        "@opwright//opwright/conform",
    ],
)

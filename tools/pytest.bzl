"""Runs Python tests with pytest."""

_MAIN = Label("//tools:pytest_main.py")
_SANITIZE = Label("@opwright_gcc//:sanitize")
_SANITIZERS = Label("@opwright_gcc//:sanitizers")

def pytest_test(name, srcs, deps = [], data = [], env = {}, args = [], **kwargs):
    """A py_test that runs pytest on `srcs`.

    `--test_filter` takes the expressions of pytest's `-k`. Collecting no test is a failure.

    Args:
      name: the test's name.
      srcs: test files, and any conftest.py.
      deps: Python libraries other than pytest.
      data: files that the tests read.
      env: environment variables.
      args: more arguments for pytest.
      **kwargs: other attributes of py_test, such as shard_count.
    """
    native.py_test(
        name = name,
        srcs = srcs + [_MAIN],
        main = _MAIN,
        args = args + ["$(rootpaths {})".format(src) for src in srcs],
        deps = deps + [Label("@opwright_pytest//:packages")],
        data = data + select({_SANITIZE: [_SANITIZERS], "//conditions:default": []}),
        env = select({
            _SANITIZE: env | {"SANITIZER_LIBRARIES": "$(rootpaths {})".format(_SANITIZERS)},
            "//conditions:default": env,
        }),
        **kwargs
    )

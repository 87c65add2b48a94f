"""One test, run on several builds of the device."""

load("//tools:pytest.bzl", "pytest_test")

# Each backend's extension, and the environment that goes with it.
_BACKENDS = {
    "avx2": ("//ops:opw", {"OPWRIGHT_ISA": "avx2"}),
    "avx512": ("//ops:opw", {"OPWRIGHT_ISA": "avx512"}),
    "baseline": ("//ops:opw", {"OPWRIGHT_ISA": "baseline"}),
    "hidden": ("//tests:hidden", {}),
    "hidden_9_1": ("//tests:hidden_9_1", {"EXPECTED_METADEF_VERSION": "9.1.0"}),
    "host": ("//ops:opw", {}),
    "host_9_1": ("//tests:host_9_1", {"EXPECTED_METADEF_VERSION": "9.1.0"}),
}

def device_test(name, srcs, deps = [], backends = ["host", "hidden"], env = {}, **kwargs):
    """Defines the pytest_test `<name>_<backend>` for each backend, with `torch_opw` importable."""
    for backend in backends:
        extension, backend_env = _BACKENDS[backend]
        pytest_test(
            name = "%s_%s" % (name, backend),
            srcs = srcs,
            deps = deps + [extension],
            env = env | backend_env,
            **kwargs
        )

"""Hand-written kernels for the host and hidden targets."""

def host_kernel(name, srcs, op_host, deps = []):
    """A `kernel` for `opwright_op`. On another target it is empty, and the op falls back.

    Args:
      name: the target's name.
      srcs: C++ sources that register kernels.
      op_host: the library with the op's tiling data.
      deps: other libraries that the sources use.
    """
    on_host = Label("//targets:runs_host_kernels")
    native.cc_library(
        name = name,
        srcs = select({on_host: srcs, "//conditions:default": []}),
        copts = ["-O3"],
        linkstatic = True,
        deps = select({
            on_host: [op_host, Label("//targets/host/matrix")] + deps,
            "//conditions:default": [],
        }),
        alwayslink = True,
    )

"""opwright_backend."""

load("//tools/codegen:codegen.bzl", "opwright_codegen")

_CAST = Label("//ops/math/cast")
_DEVICE = Label("//opwright/device")
_RUNTIME = Label("//runtime")
_WRAPPER_API = Label("//runtime:wrapper_api")

def _op_host_name(op):
    """The op `:swiglu_backward` has the host logic `SwigluBackward`."""
    return "".join([word.capitalize() for word in native.package_relative_label(op).name.split("_")])

def opwright_backend(name, device, srcs, target, ops = [], cast = _CAST, deps = [], **kwargs):
    """A PyTorch device: a Python library that provides the extension module `_torch_<device>`.

    `opwright.device.register(device)` loads it.

    Args:
      name: the library's name.
      device: the device's name, as in `torch.device(device)`.
      srcs: the backend's YAML files.
      target: the C++ library that defines `metadef::CreateTarget`.
      ops: an `opwright_op` for each `op_host` in the YAML.
      cast: the `opwright_op` behind strided copies, fills and conversions.
      deps: C++ libraries with the kernels that entries without `op_host` forward to.
      **kwargs: attributes that all rules have, such as visibility.
    """
    module = "_torch_" + device
    opwright_codegen(
        name = name + "_wrappers",
        srcs = srcs,
        device = device,
        op_hosts = [_op_host_name(op) for op in ops],
        deps = deps + [_WRAPPER_API],
        linkstatic = True,
        **kwargs
    )

    # In a folder of its own, so that one package can build the same device for several targets.
    extension = "%s_extension/%s.so" % (name, module)
    native.cc_binary(
        name = extension,
        linkshared = True,
        # The runtime is compiled once for every device, so the entry point gets its name here.
        linkopts = ["-Wl,--defsym=PyInit_%s=PyInit_opwright_extension" % module],
        deps = [name + "_wrappers", _RUNTIME, target, cast] + ops,
        **kwargs
    )
    native.py_library(
        name = name,
        data = [extension],
        imports = [name + "_extension"],
        deps = [_DEVICE],
        **kwargs
    )

"""opwright_backend."""

load("//tools/codegen:codegen.bzl", "opwright_codegen")

_CAST = Label("//ops/math/cast")
_DEVICE = Label("//opwright/device")
_FUSED = Label("//ops/fused")
_LIBRARY = Label("//runtime/library")
_RUNTIME = Label("//runtime:module")
_WRAPPER_API = Label("//runtime:wrapper_api")

_ENTRY_POINTS = """\
[torch.backends]
{device} = {loader}:load

[torch_dynamo_backends]
{device} = opwright.device.backend:compile_graph
"""

def _entry_point_impl(ctx):
    loader = "_torch_%s_autoload" % ctx.attr.device
    distribution = "%s-0.dist-info" % ctx.attr.package
    files = []
    for path, text in {
        # A module of its own, since the package is still half made when it is what imports torch.
        loader + ".py": "def load():\n    import %s\n" % ctx.attr.package,
        distribution + "/METADATA": "Metadata-Version: 2.1\nName: %s\nVersion: 0\n" % ctx.attr.package,
        distribution + "/entry_points.txt": _ENTRY_POINTS.format(device = ctx.attr.device, loader = loader),
    }.items():
        files.append(ctx.actions.declare_file(ctx.attr.folder + "/" + path))
        ctx.actions.write(files[-1], text)
    return DefaultInfo(files = depset(files), runfiles = ctx.runfiles(files))

_entry_point = rule(
    implementation = _entry_point_impl,
    attrs = {name: attr.string() for name in ["device", "folder", "package"]},
)

def _sibling(op, suffix):
    label = native.package_relative_label(op)
    return label.same_package_label(label.name + suffix)

def opwright_backend(name, device, srcs, target, ops = [], autoload = None, cast = _CAST, deps = [], shards = 2, **kwargs):
    """A PyTorch device: a Python library that provides the extension module `_torch_<device>`.

    `opwright.device.register(device)` loads it.

    Args:
      name: the library's name.
      device: the device's name, as in `torch.device(device)`.
      srcs: the backend's YAML files.
      target: the C++ library that defines `metadef::CreateTarget`.
      ops: an `opwright_op` for each `op_host` in the YAML.
      autoload: the Python package that registers the device, if `import torch` should import it.
      cast: the `opwright_op` behind strided copies, fills and conversions.
      deps: C++ libraries with the kernels that entries without `op_host` forward to.
      shards: how many sources the wrappers are spread over.
      **kwargs: attributes that all rules have, such as visibility.
    """
    opwright_codegen(
        name = name + "_wrappers",
        srcs = srcs,
        device = device,
        op_hosts = [],
        op_host_files = [_sibling(op, ".op_hosts") for op in ops],
        shards = shards,
        deps = deps + [_WRAPPER_API],
        linkstatic = True,
        **kwargs
    )
    native.cc_library(
        name = name + "_ops",
        deps = [name + "_wrappers", _FUSED, _LIBRARY, cast] + ops,
        **kwargs
    )
    link_backend(name, device, name + "_ops", target, autoload, **kwargs)

def link_backend(name, device, ops, target, autoload, **kwargs):
    """Links a backend's compiled ops with a target.

    Args:
      name: as in opwright_backend.
      device: as in opwright_backend.
      ops: the `<name>_ops` of an opwright_backend.
      target: as in opwright_backend.
      autoload: as in opwright_backend.
      **kwargs: attributes that all rules have, such as visibility.
    """
    module = "_torch_" + device

    # In a folder of its own, so that one package can build the same device for several targets.
    extension = "%s_extension/%s.so" % (name, module)
    native.cc_binary(
        name = extension,
        linkshared = True,
        # The runtime is compiled once for every device, so the entry point gets its name here.
        linkopts = ["-Wl,--defsym=PyInit_%s=PyInit_opwright_extension" % module],
        deps = [ops, _RUNTIME, target],
        **kwargs
    )
    data = [extension]
    if autoload:
        data.append(name + "_entry_point")
        _entry_point(name = data[-1], folder = name + "_extension", device = device, package = autoload, **kwargs)
    native.py_library(
        name = name,
        data = data,
        imports = [name + "_extension"],
        deps = [_DEVICE],
        **kwargs
    )

"""opwright_backend."""

load("//tools/codegen:codegen.bzl", "opwright_codegen")
load(":python_side.bzl", "python_side")
load(":wheel.bzl", "backend_wheel", "libraries_folder")

_CAST = Label("//ops/math/cast")
_DEVICE = Label("//opwright/device")
_FUSED = Label("//ops/fused")
_LIBRARY = Label("//runtime/library")
_RUNTIME = Label("//runtime:module")
_WRAPPER_API = Label("//runtime:wrapper_api")

def _sibling(op, suffix):
    label = native.package_relative_label(op)
    return label.same_package_label(label.name + suffix)

def _extension(name, device):
    # In a folder of its own, so that one package can build the same device for several targets.
    return "%s_extension/_torch_%s.so" % (name, device)

def opwright_backend(
        name,
        device,
        srcs,
        target,
        ops = [],
        autoload = None,
        python = None,
        project = {},
        cast = _CAST,
        library = True,
        deps = [],
        shards = 2,
        **kwargs):
    """A PyTorch device: a Python library that provides the extension module `_torch_<device>`.

    `opwright.device.register(device)` loads it.

    Args:
      name: the library's name.
      device: the device's name, as in `torch.device(device)`.
      srcs: the backend's YAML files.
      target: the C++ library that defines `metadef::CreateTarget`.
      ops: an `opwright_op` for each `op_host` in the YAML.
      autoload: the Python package that registers the device, if `import torch` should import it.
      python: the library with that package. With it, `<name>_wheel` writes the backend's wheel.
      project: that wheel's version, dependencies and so on, as in a pyproject.toml's [project].
      cast: the `opwright_op` behind strided copies, fills and conversions.
      library: whether to compile the kernels that `impl_ns: opwright::library` names.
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
        deps = [name + "_wrappers", _FUSED, cast] + ([_LIBRARY] if library else []) + ops,
        **kwargs
    )
    link_backend(name, device, name + "_ops", target, autoload, python, **kwargs)
    if python:
        if not autoload:
            fail("%s has `python`, so name its package in `autoload`" % name)
        backend_wheel(
            name = name + "_wheel",
            device = device,
            extension = _extension(name, device),
            package = autoload,
            project = project,
            python = python,
            python_side = name + "_python_side",
            testonly = kwargs.get("testonly"),
            visibility = kwargs.get("visibility"),
        )

def link_backend(name, device, ops, target, autoload, python, **kwargs):
    """Links a backend's compiled ops with a target.

    Args:
      name: as in opwright_backend.
      device: as in opwright_backend.
      ops: the `<name>_ops` of an opwright_backend.
      target: as in opwright_backend.
      autoload: as in opwright_backend.
      python: as in opwright_backend.
      **kwargs: attributes that all rules have, such as visibility.
    """
    native.cc_binary(
        name = _extension(name, device),
        linkshared = True,
        linkopts = [
            # The runtime is compiled once for every device, so the entry point gets its name here.
            "-Wl,--defsym=PyInit__torch_%s=PyInit_opwright_extension" % device,
            "-Wl,-rpath,$$ORIGIN/" + libraries_folder(device),
        ],
        deps = [ops, _RUNTIME, target],
        **kwargs
    )
    python_side(
        name = name + "_python_side",
        autoload = autoload,
        device = device,
        folder = name + "_extension",
        **kwargs
    )
    native.py_library(
        name = name,
        data = [_extension(name, device), name + "_python_side"],
        imports = [name + "_extension"],
        deps = [_DEVICE] + ([python] if python else []),
        **kwargs
    )

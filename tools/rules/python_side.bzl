"""The Python files that lie beside a backend's extension module."""

# A module of its own, since the package is still half made when it is what imports torch.
_LOADER = """\
import warnings


def load():
    # An error here would stop every program that imports torch, whether it wants the device or not.
    try:
        import {package}
    except Exception as error:
        warnings.warn(f"{package} was not loaded: {{error}}")
"""

def entry_points(device):
    """By group, how PyTorch finds the device."""
    return {
        "torch.backends": {device: "_torch_%s_autoload:load" % device},
        "torch_dynamo_backends": {device: "opwright.device.backend:compile_graph"},
    }

def _python_side_impl(ctx):
    device, package = ctx.attr.device, ctx.attr.autoload

    def declare(path):
        return ctx.actions.declare_file(ctx.attr.folder + "/" + path)

    built_for = declare("_torch_%s_built_for.py" % device)
    ctx.actions.expand_template(template = ctx.file._torch_version, output = built_for)
    stubs = declare("_torch_%s-stubs/__init__.pyi" % device)
    ctx.actions.expand_template(template = ctx.file._stubs, output = stubs)
    files, installed = [built_for, stubs], []

    if package:
        files.append(declare("_torch_%s_autoload.py" % device))
        ctx.actions.write(files[-1], _LOADER.format(package = package))

        # What pip would write, so that the device is found under Bazel too.
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: %s\nVersion: 0\n" % package,
            "entry_points.txt": "".join([
                "[%s]\n%s = %s\n" % (group, device, points[device])
                for group, points in entry_points(device).items()
            ]),
        }.items():
            installed.append(declare("%s-0.dist-info/%s" % (package, name)))
            ctx.actions.write(installed[-1], text)
    return DefaultInfo(files = depset(files), runfiles = ctx.runfiles(files + installed))

python_side = rule(
    implementation = _python_side_impl,
    attrs = {
        "autoload": attr.string(),
        "device": attr.string(mandatory = True),
        "folder": attr.string(mandatory = True),
        "_stubs": attr.label(default = "//opwright/device:stubs", allow_single_file = True),
        "_torch_version": attr.label(default = "//third_party:torch_version", allow_single_file = True),
    },
)

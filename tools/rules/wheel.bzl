"""The target that writes a backend's wheel."""

load(":python_side.bzl", "entry_points")

_HATCHLING = Label("//third_party:hatchling")
_HAS_NO_LOWERING = Label("//targets:has_no_lowering")
_MAIN = Label("//tools:wheel.py")
_OPWRIGHT = Label("//opwright")

# Whoever installs the wheel has these already: torch's libraries, and the system's.
_NOT_CARRIED = ["opwright_gcc", "opwright_torch"]

def libraries_folder(device):
    return "_torch_%s.libs" % device

def _runfiles(target):
    return target[DefaultInfo].default_runfiles.files.to_list()

def _package_files(ctx):
    folder = "/%s/" % ctx.attr.package.partition(".")[0]
    files = {}
    for file in _runfiles(ctx.attr.python):
        _, found, rest = ("/" + file.short_path).partition(folder)
        repository = file.owner.workspace_name
        if found and repository == ctx.attr.python.label.workspace_name:
            files[folder[1:] + rest] = file
        elif repository == ctx.label.workspace_name and repository != _OPWRIGHT.workspace_name:
            fail("%s needs %s, which the wheel would lack; move it into %s" %
                 (ctx.attr.python.label, file.short_path, folder[1:]))
    if not files:
        fail("%s has no file in %s, the package that `autoload` names" % (ctx.attr.python.label, folder[1:]))
    return files

def _contents_impl(ctx):
    extension = ctx.file.extension
    files = _package_files(ctx)
    for file in [extension] + ctx.files.python_side:
        files[file.path.removeprefix(extension.dirname + "/")] = file
    for file in _runfiles(ctx.attr.extension):
        if "/_solib_" in file.path and file.owner.workspace_name not in _NOT_CARRIED:
            files[libraries_folder(ctx.attr.device) + "/" + file.basename] = file

    listing = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.write(listing, json.encode({
        "device": ctx.attr.device,
        "entry_points": entry_points(ctx.attr.device),
        "files": {place: file.short_path for place, file in files.items()},
        "opwright_extras": ctx.attr.opwright_extras,
        "project": {"name": ctx.attr.package} | json.decode(ctx.attr.project),
    }))
    return DefaultInfo(files = depset([listing]), runfiles = ctx.runfiles([listing] + files.values()))

_contents = rule(
    implementation = _contents_impl,
    attrs = {
        "device": attr.string(),
        "extension": attr.label(allow_single_file = True),
        "opwright_extras": attr.string(),
        "package": attr.string(),
        "project": attr.string(),
        "python": attr.label(),
        "python_side": attr.label(),
    },
)

def backend_wheel(name, project, visibility, testonly, **contents):
    """A program that writes the wheel.

    Args:
      name: the program's name.
      project: fields of a pyproject.toml's [project] table.
      visibility: the program's.
      testonly: the program's.
      **contents: what goes into the wheel.
    """
    _contents(
        name = name + "_contents",
        opwright_extras = select({_HAS_NO_LOWERING: "", "//conditions:default": "[emit]"}),
        project = json.encode(project),
        tags = ["manual"],
        testonly = testonly,
        **contents
    )
    native.py_binary(
        name = name,
        srcs = [_MAIN],
        main = _MAIN,
        data = [name + "_contents"],
        env = {"WHEEL_CONTENTS": "$(rootpath %s_contents)" % name},
        deps = [_HATCHLING, _OPWRIGHT],
        tags = ["manual"],
        testonly = testonly,
        visibility = visibility,
    )

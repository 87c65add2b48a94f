"""Turns backend YAML into a C++ library."""

_GENERATOR = Label("//tools/codegen:gen")
_SUPPORT = Label("//tools/codegen:support")
_TORCH = Label("//third_party:torch_cc")

def _op_headers_impl(ctx):
    root = ctx.actions.declare_directory(ctx.label.name)
    arguments = ctx.actions.args().add_all(ctx.files.srcs).add_all(ctx.attr.flags)
    ctx.actions.run_shell(
        # Waiting for the sources means that a mistake in the YAML is reported once.
        inputs = ctx.files.srcs + ctx.files.after,
        tools = [ctx.executable._generator],
        outputs = [root],
        # The support headers come from a target that doesn't change with the YAML.
        command = '{generator} "$@" --out={root} --quiet && rm -r {root}/opwright'.format(
            generator = ctx.executable._generator.path,
            root = root.path,
        ),
        arguments = [arguments],
        mnemonic = "OpHeaders",
    )
    context = cc_common.create_compilation_context(
        headers = depset([root]),
        quote_includes = depset([root.path]),
    )
    return [DefaultInfo(files = depset([root])), CcInfo(compilation_context = context)]

# A genrule must name its outputs, and only the YAML says which ops get a header.
_op_headers = rule(
    implementation = _op_headers_impl,
    attrs = {
        "after": attr.label(),
        "flags": attr.string_list(),
        "srcs": attr.label_list(allow_files = True),
        "_generator": attr.label(default = _GENERATOR, executable = True, cfg = "exec"),
    },
)

def opwright_codegen(name, srcs, device, op_hosts = None, op_host_files = [], shards = 2, deps = [], **kwargs):
    """Generates a backend's wrappers and compiles them.

    Defines `name`, a cc_library that registers the operators with whatever links it, and
    `name_headers`, for code that defines kernels or calls the ops directly. The headers are
    "<device>/kernels.h", "<device>/ops/<op>.h" and "<device>/c_shim_<device>.h".

    Args:
      name: the library's name.
      srcs: the backend's YAML files, which are merged.
      device: the device's name, which is also the namespace of its custom ops.
      op_hosts: the `op_host` names that the build provides. None leaves the check to the linker.
      op_host_files: files with more such names, each followed by a comma.
      shards: how many sources the wrappers are spread over.
      deps: what the wrappers call: the kernels, or the runtime and the op hosts.
      **kwargs: other attributes of cc_library.
    """
    common = {key: kwargs[key] for key in ("tags", "testonly") if key in kwargs}
    folder = name + "_generated"
    sources = ["{}/{}/register_{}.cpp".format(folder, device, i) for i in range(shards)]
    sources.append("{0}/{1}/c_shim_{1}.cpp".format(folder, device))

    flags = ["--device=" + device, "--shards={}".format(shards)]
    provided = "".join(["$$(cat $(execpath %s))" % file for file in op_host_files]) + ",".join(op_hosts or [])
    checks = ["--op_hosts=" + provided] if op_hosts != None else []
    native.genrule(
        name = folder,
        srcs = srcs + op_host_files,
        outs = sources,
        cmd = "$(execpath {}) {} --out=$(RULEDIR)/{} {}".format(
            _GENERATOR,
            " ".join(["$(execpaths %s)" % file for file in srcs]),
            folder,
            " ".join(flags + checks),
        ),
        message = "Generating wrappers for",
        tools = [_GENERATOR],
        **common
    )
    _op_headers(name = name + "_include", srcs = srcs, flags = flags, after = folder, **common)
    native.cc_library(
        name = name + "_headers",
        deps = [name + "_include", _SUPPORT],
        visibility = kwargs.get("visibility"),
        **common
    )
    native.cc_library(
        name = name,
        srcs = sources,
        deps = deps + [name + "_headers", _TORCH],
        alwayslink = True,
        **kwargs
    )

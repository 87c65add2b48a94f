"""opwright_op."""

_DEFINED = Label("//ops/defined")
_LOWERING = Label("//targets:lowering")
_LOWERING_SUPPORT = Label("//targets:lowering_support")
_METADEF = Label("//metadef")

def opwright_op(name, op_host = [], definition = None, kernel = None, deps = [], **kwargs):
    """One op with host logic of its own, or all the ops that one Python file defines.

    `name` is for `opwright_backend`. `name_host` is the host logic alone, for tests and kernels.

    Args:
      name: with `op_host`, the op's name in snake case: `my_add` for `OPWRIGHT_DEFINE_OP(MyAdd, op)`.
      op_host: C++ sources and headers with its inference and tiling. Without any, every definition
        in the file becomes an op, whose host logic follows from it.
      definition: a Python file, from which the target's lowering emits kernels.
      kernel: a C++ target, with `alwayslink`, that registers kernels of the author's own.
      deps: C++ libraries that `op_host` uses, besides metadef.
      **kwargs: attributes that all rules have, such as visibility.
    """
    if not op_host and not definition:
        fail("%s needs an op_host, a definition or both" % name)
    headers = [file for file in op_host if file.endswith(".h")]
    native.cc_library(
        name = name + "_host",
        srcs = [file for file in op_host if file not in headers],
        hdrs = headers,
        deps = deps + [_METADEF] + ([_DEFINED] if definition else []),
        linkstatic = True,
        alwayslink = True,
        **kwargs
    )

    emitted = [name + "_kernels.o", name + "_kernels.cpp"] if definition else []
    if definition:
        native.genrule(
            name = name + "_emit",
            srcs = [definition],
            outs = emitted + [name + ".op_hosts"],
            cmd = " ".join([
                "$(execpath %s)" % _LOWERING,
                "--definition=$<",
                "--name=" + name if op_host else "",
                "--object=$(execpath %s)" % emitted[0],
                "--source=$(execpath %s)" % emitted[1],
                "--op_hosts=$(execpath %s.op_hosts)" % name,
            ]),
            message = "Emitting kernels for",
            tools = [_LOWERING],
            **kwargs
        )
    else:
        native.genrule(
            name = name + "_name",
            outs = [name + ".op_hosts"],
            cmd = "echo -n %s, > $@" % "".join([word.capitalize() for word in name.split("_")]),
            **kwargs
        )
    native.cc_library(
        name = name,
        srcs = emitted,
        deps = [name + "_host"] + ([_LOWERING_SUPPORT] if definition else []) + ([kernel] if kernel else []),
        linkstatic = True,
        alwayslink = True,
        **kwargs
    )

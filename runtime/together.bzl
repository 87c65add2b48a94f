"""Compiles several sources as one, since ATen's headers take far longer than any of them."""

def _together_impl(ctx):
    unit = ctx.actions.declare_file(ctx.label.name + ".together.cpp")
    ctx.actions.write(unit, "".join([
        '#include "%s/%s"\n' % (ctx.label.package, source)
        for source in ctx.attr.sources
    ]))
    return DefaultInfo(files = depset([unit]))

together = rule(
    doc = "A source that includes `sources`. List those in `textual_hdrs` too.",
    implementation = _together_impl,
    attrs = {"sources": attr.string_list()},
)

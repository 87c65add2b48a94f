"""Builds a library under another metadef version, so that one test run covers both."""

def _set_version(_settings, attr):
    return {"//metadef:version": attr.version}

_transition = transition(implementation = _set_version, inputs = [], outputs = ["//metadef:version"])

def _impl(ctx):
    (library,) = ctx.attr.library
    return [
        DefaultInfo(runfiles = library[DefaultInfo].default_runfiles),
        library[PyInfo if PyInfo in library else CcInfo],
    ]

with_metadef_version = rule(
    implementation = _impl,
    attrs = {
        "library": attr.label(cfg = _transition, mandatory = True),
        "version": attr.string(mandatory = True),
    },
)

"""The metadef versions, and the header that tells sources which one is built."""

VERSIONS = ["9.1.0", "9.2.0"]

MetadefVersionInfo = provider("The chosen metadef version.", fields = ["version"])

def _version_flag_impl(ctx):
    if ctx.build_setting_value not in VERSIONS:
        fail("--%s is '%s'; choose one of %s" % (ctx.label, ctx.build_setting_value, VERSIONS))
    return MetadefVersionInfo(version = ctx.build_setting_value)

version_flag = rule(_version_flag_impl, build_setting = config.string(flag = True))

def _version_header_impl(ctx):
    version = ctx.attr.version[MetadefVersionInfo].version
    major, minor, patch = [int(part) for part in version.split(".")]
    ctx.actions.write(ctx.outputs.out, "\n".join([
        "// Generated from --//metadef:version.",
        "#pragma once",
        "",
        '#define METADEF_VERSION_STR "%s"' % version,
        "#define METADEF_VERSION_NUM %d" % (major * 10000000 + minor * 100000 + patch * 1000),
        "",
    ]))

version_header = rule(
    _version_header_impl,
    attrs = {
        "out": attr.output(mandatory = True),
        "version": attr.label(mandatory = True, providers = [MetadefVersionInfo]),
    },
)

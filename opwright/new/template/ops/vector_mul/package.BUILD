load("@opwright//:defs.bzl", "opwright_op")

package(default_visibility = ["//visibility:public"])

opwright_op(
    name = "vector_mul",
    kernel = ":kernel",
    op_host = glob(["op_host/*"]),
    deps = ["@opwright//ops/math/broadcast"],
)

# For a real chip, whatever its own compiler makes of the C.
cc_library(
    name = "kernel",
    srcs = glob(["op_kernel/*"]),
    deps = [
        ":vector_mul_host",
        "//target:driver",
        "@opwright//metadef",
    ],
    alwayslink = True,
)

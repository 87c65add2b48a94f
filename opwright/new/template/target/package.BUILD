package(default_visibility = ["//visibility:public"])

cc_library(
    name = "target",
    srcs = ["target.cpp"],
    deps = [
        ":driver",
        "@opwright//metadef",
    ],
    alwayslink = True,
)

# For a real chip, a cc_import of its driver. The wheel carries shared libraries too.
cc_library(
    name = "driver",
    srcs = ["simulator.c"],
    hdrs = ["driver.h"],
)

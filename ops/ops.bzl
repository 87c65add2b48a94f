"""The ops of our device."""

OPS = [
    "//ops/math/mul",
    "//ops/math/select",
    "//ops/nn/swiglu",
    "//ops/nn/swiglu:swiglu_backward",
]

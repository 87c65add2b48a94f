"""The ops of our device."""

OPS = [
    "//ops/math/select",
    "//ops/math:arithmetic",
    "//ops/math:bitwise",
    "//ops/math:choice",
    "//ops/math:comparison",
    "//ops/math:division",
    "//ops/math:exponential",
    "//ops/math:extremes",
    "//ops/math:reduction",
    "//ops/math:rounding",
    "//ops/math:spread",
    "//ops/math:trigonometry",
    "//ops/nn:activations",
    "//ops/nn:gates",
    "//ops/nn:losses",
    "//ops/nn:norms",
    "//ops/nn:rectifiers",
    "//ops/nn:softmax",
]

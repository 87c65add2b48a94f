# The device's operators. docs/backend-file.md describes the keys.
supported:
  # ops/math/arithmetic.py
  - {group: add.Tensor, op_host: Add}
  - {group: sub.Tensor, op_host: Sub}
  - {group: mul, op_host: Mul}
  - {group: neg, op_host: Neg}
  - {group: abs, op_host: Absolute}
  - {group: sign, op_host: Sign}
  - {group: sgn, op_host: Sign}
  - {group: copysign.Tensor, op_host: Copysign}
  - {group: addcmul, op_host: Addcmul}
  - {group: addcdiv, op_host: Addcdiv}
  - {group: lerp.Scalar, op_host: Lerp}
  - {group: lerp.Tensor, op_host: Lerp}
  - {group: reciprocal, op_host: Reciprocal}
  - {group: sqrt, op_host: Sqrt}
  - {group: rsqrt, op_host: Rsqrt}
  - {group: pow.Tensor_Tensor, op_host: Power}
  - {group: pow.Tensor_Scalar, op_host: Power}
  - {group: pow.Scalar, op_host: Power}
  - {group: hypot, op_host: Hypot}
  - {group: nextafter, op_host: Nextafter}

  # ops/math/division.py
  - {group: div.Tensor, op_host: Div}
  - {group: div.Tensor_mode, op_host: DivRounded}
  - {group: floor_divide.out, op_host: FloorDivide}
  - {group: fmod.Tensor, op_host: Fmod}
  - {group: remainder.Tensor, op_host: Remainder}

  # ops/math/rounding.py
  - {group: ceil, op_host: Ceil}
  - {group: floor, op_host: Floor}
  - {group: trunc, op_host: Trunc}
  - {group: round.out, op_host: RoundToEven}
  - {group: round.decimals, op_host: RoundToDecimals}
  - {group: frac, op_host: Frac}

  # ops/math/exponential.py
  - {group: exp, op_host: Exp}
  - {group: exp2, op_host: Exp2}
  - {group: expm1, op_host: Expm1}
  - {group: log, op_host: Log}
  - {group: log2, op_host: Log2}
  - {group: log10, op_host: Log10}
  - {group: log1p, op_host: Log1p}
  - {group: xlogy.Tensor, op_host: Xlogy}
  - {group: logaddexp, op_host: Logaddexp}
  - {group: logaddexp2, op_host: Logaddexp2}
  - {group: erf, op_host: Erf}
  - {group: erfc, op_host: Erfc}
  - {group: lgamma, op_host: Lgamma}

  # ops/math/trigonometry.py
  - {group: sin, op_host: Sin}
  - {group: cos, op_host: Cos}
  - {group: tan, op_host: Tan}
  - {group: asin, op_host: Asin}
  - {group: acos, op_host: Acos}
  - {group: atan, op_host: Atan}
  - {group: atan2, op_host: Atan2}
  - {group: sinh, op_host: Sinh}
  - {group: cosh, op_host: Cosh}
  - {group: tanh, op_host: Tanh}
  - {group: asinh, op_host: Asinh}
  - {group: acosh, op_host: Acosh}
  - {group: atanh, op_host: Atanh}
  - {group: sinc, op_host: Sinc}

  # ops/math/comparison.py
  - {group: eq.Tensor, op_host: Eq}
  - {group: eq.Scalar, op_host: Eq}
  - {group: ne.Tensor, op_host: Ne}
  - {group: ne.Scalar, op_host: Ne}
  - {group: lt.Tensor, op_host: Lt}
  - {group: lt.Scalar, op_host: Lt}
  - {group: le.Tensor, op_host: Le}
  - {group: le.Scalar, op_host: Le}
  - {group: gt.Tensor, op_host: Gt}
  - {group: gt.Scalar, op_host: Gt}
  - {group: ge.Tensor, op_host: Ge}
  - {group: ge.Scalar, op_host: Ge}
  - {group: signbit, op_host: Signbit}
  - {group: isposinf, op_host: Isposinf}
  - {group: isneginf, op_host: Isneginf}

  # ops/math/choice.py, and ops/math/select
  - {group: maximum, op_host: Maximum}
  - {group: minimum, op_host: Minimum}
  - {group: fmax, op_host: Fmax}
  - {group: fmin, op_host: Fmin}
  - {group: clamp.out, op_host: Clamp}
  - {group: clamp.Tensor, op_host: Clamp}
  - {group: clamp_min.out, op_host: Maximum}
  - {group: clamp_min.Tensor, op_host: Maximum}
  - {group: clamp_max.out, op_host: Minimum}
  - {group: clamp_max.Tensor, op_host: Minimum}
  - {group: heaviside, op_host: Heaviside}
  - {group: masked_fill.Scalar, op_host: MaskedFill}
  - {group: where, op_host: Select}

  # ops/math/bitwise.py
  - {group: bitwise_not, op_host: BitwiseNot}
  - {group: bitwise_and.Tensor, op_host: BitwiseAnd}
  - {group: bitwise_or.Tensor, op_host: BitwiseOr}
  - {group: bitwise_xor.Tensor, op_host: BitwiseXor}
  - {group: bitwise_left_shift.Tensor, op_host: ShiftLeft}
  - {group: bitwise_right_shift.Tensor, op_host: ShiftRight}
  - {group: __lshift__.Tensor, op_host: ShiftLeft}
  - {group: __lshift__.Scalar, op_host: ShiftLeft}
  - {group: __rshift__.Tensor, op_host: ShiftRight}
  - {group: __rshift__.Scalar, op_host: ShiftRight}
  - {group: logical_not, op_host: LogicalNot}
  - {group: logical_and, op_host: LogicalAnd}
  - {group: logical_or, op_host: LogicalOr}
  - {group: logical_xor, op_host: LogicalXor}

  # ops/math/reduction.py
  - {group: sum.dim_IntList, op_host: Total}
  - {group: prod.out, op_host: Prod}
  - {group: prod.dim_int, op_host: Prod}
  - {group: mean.dim, op_host: Mean}
  - {group: all.all_out, op_host: AllTrue}
  - {group: all.dim, op_host: AllTrue}
  - {group: all.dims, op_host: AllTrue}
  - {group: any.all_out, op_host: AnyTrue}
  - {group: any.dim, op_host: AnyTrue}
  - {group: any.dims, op_host: AnyTrue}

  # ops/math/extremes.py
  - {group: amax, op_host: Amax}
  - {group: amin, op_host: Amin}
  - {group: max.unary_out, op_host: Amax}
  - {group: min.unary_out, op_host: Amin}
  - {group: argmax, op_host: Argmax}
  - {group: argmin, op_host: Argmin}
  - {group: max.dim, op_host: MaxWithIndex}
  - {group: min.dim, op_host: MinWithIndex}

  # ops/math/spread.py
  - {group: var.correction, op_host: Var}
  - {group: std.correction, op_host: Std}
  - {group: var_mean.correction, op_host: VarMean}
  - {group: linalg_vector_norm, op_host: VectorNorm}

  # ops/nn/rectifiers.py
  - {group: relu, op_host: Relu}
  - {group: threshold, op_host: Threshold}
  - {group: threshold_backward, op_host: ThresholdBackward}
  - {group: leaky_relu, op_host: LeakyRelu}
  - {group: leaky_relu_backward, op_host: LeakyReluBackward}
  - {group: hardshrink, op_host: Hardshrink}
  - {group: hardshrink_backward, op_host: ShrinkBackward}
  - {group: softshrink, op_host: Softshrink}
  - {group: softshrink_backward, op_host: ShrinkBackward}
  - {group: hardsigmoid, op_host: Hardsigmoid}
  - {group: hardsigmoid_backward, op_host: HardsigmoidBackward}

  # ops/nn/activations.py
  - {group: gelu, op_host: Gelu}
  - {group: gelu_backward, op_host: GeluBackward}
  - {group: sigmoid, op_host: Sigmoid}
  - {group: sigmoid_backward, op_host: SigmoidBackward}
  - {group: tanh_backward, op_host: TanhBackward}
  - {group: logit_backward, op_host: LogitBackward}
  - {group: silu, op_host: Silu}
  - {group: silu_backward, op_host: SiluBackward}
  - {group: mish, op_host: Mish}
  - {group: elu, op_host: Elu}
  - {group: elu_backward, op_host: EluBackward}
  - {group: softplus, op_host: Softplus}
  - {group: softplus_backward, op_host: SoftplusBackward}

  # ops/nn/losses.py
  - {group: mse_loss, op_host: MseLoss}
  - {group: smooth_l1_loss, op_host: SmoothL1Loss}

  # ops/nn/softmax.py
  - {group: _softmax, op_host: Softmax}
  - {group: _softmax_backward_data, op_host: SoftmaxBackward}
  - {group: _log_softmax, op_host: LogSoftmax}
  - {group: _log_softmax_backward_data, op_host: LogSoftmaxBackward}

  # runtime/library
  - {group: cat, impl_ns: opwright::library}
  - {group: glu, impl_ns: opwright::library}
  - {func: native_layer_norm, impl_ns: opwright::library}
  - {func: native_layer_norm_backward, impl_ns: opwright::library}
  - {func: _fused_rms_norm, impl_ns: opwright::library}
  - {func: _fused_rms_norm_backward, impl_ns: opwright::library}

autograd:
  - {func: rms_norm, impl_ns: opwright::library}

symint:
  - rms_norm

# A custom group's in-place variant is differentiated through its functional variant, so only that
# one needs a derivative.
custom:
  - {group: "swiglu(Tensor gate, Tensor up) -> Tensor", op_host: Swiglu}
  - group: swiglu_backward(Tensor grad, Tensor gate, Tensor up) -> (Tensor, Tensor)
    op_host: SwigluBackward

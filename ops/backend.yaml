# The device's operators. docs/backend-file.md describes the keys.
supported:
  - {group: mul, op_host: Mul}
  - {group: where, op_host: Select}

# A custom group's in-place variant is differentiated through its functional variant, so only that
# one needs a derivative.
custom:
  - {group: "swiglu(Tensor gate, Tensor up) -> Tensor", op_host: Swiglu}
  - group: swiglu_backward(Tensor grad, Tensor gate, Tensor up) -> (Tensor, Tensor)
    op_host: SwigluBackward

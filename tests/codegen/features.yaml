# One entry for each thing that a backend file can ask for, beyond a plain structured group.
backend: Toy
cpp_namespace: toy

supported:
  - group: neg
  - {group: mm, device_check: NoCheck}
  - {group: exp, device_check: ExactSame, impl_ns: toy::math, dispatch: {Toy: exponential}}

  - func: tril
    structured_delegate: tril.out
  - func: tril_
    structured: true
  - func: tril.out
    structured: true

  - group: avg_pool2d
    precomputed:
      - kernel_size -> int kH, int kW
      - stride -> int dH, int dW
      - padding -> int padH, int padW
  - {group: fractional_max_pool3d, precomputed: true}
  - {group: index.Tensor, precomputed: true, pass_iterator: true}

  - {group: where, infershape: where_shape}

  - flip
  - roll
  - {func: gt.Tensor_out, use_out_as_primary: true}
  - {func: add.out, use_out_as_primary: true}
  - {func: sort.values_stable, use_out_as_primary: true}
  - eye.m_out

symint:
  - roll

autograd:
  - flip

custom:
  - func: shift(Tensor x, Tensor by, float scale=1.0) -> Tensor
    infershape: shift_shape
  - group: halves(Tensor x, SymInt at) -> (Tensor low, Tensor high)
    infershape: halves_shape

  - {func: "twice(Tensor self) -> Tensor", structured_delegate: twice.out}
  - {func: "twice_(Tensor(a!) self) -> Tensor(a!)", structured: true}
  - func: twice.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
    structured: true
    infershape: twice_shape

  - fill_all(Tensor(a!)[] tensors, Tensor(b!)? extra, float value) -> ()
  - func: length(str text='say "hi" ??/ */') -> int
    tags: nondeterministic_seeded
  - pick.flag(Tensor x, bool value) -> int
  - pick.number(Tensor x, int value) -> int

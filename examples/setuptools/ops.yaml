backend: Tiny
cpp_namespace: tiny

supported:
  - group: mul  # mul, mul_ and mul(out=), from one out kernel
  # The least that makes tensors and moves them.
  - empty.memory_format
  - empty_strided
  - _copy_from

custom:
  - func: halve(Tensor x) -> Tensor
    infershape: halve_shape

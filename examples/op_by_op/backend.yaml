supported:
  - {group: hardswish, op_host: Hardswish}  # A definition of this backend's own.
  - {group: mul, op_host: Mul}              # The library's kernel.
  - {group: where, op_host: Select}         # Hand-written tiling and kernels.
  # `add` is not listed, so it falls back, although the library has it.

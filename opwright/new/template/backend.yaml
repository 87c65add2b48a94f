# yaml-language-server: $schema=backend.schema.json

# The ops that have kernels. Any other runs on the CPU, and is counted as a fallback.
supported:
  - {group: mul, op_host: VectorMul}  # mul, mul_ and mul(out=)

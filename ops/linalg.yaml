# The operators with hand-written kernels, which docs/libraries.md describes.
supported:
  - {group: mm, op_host: Matmul}
  - {group: addmm, op_host: AddMatmul}
  - {group: bmm, op_host: BatchMatmul}
  - {group: baddbmm, op_host: AddBatchMatmul}
  - {group: tril, op_host: LowerTriangle}
  - {group: triu, op_host: UpperTriangle}

  # runtime/library
  - {group: addmv, impl_ns: opwright::library}
  - {func: convolution_overrideable, impl_ns: opwright::library}
  - {func: convolution_backward_overrideable, impl_ns: opwright::library}
  - {func: _scaled_dot_product_flash_attention_for_cpu, impl_ns: opwright::library}
  - {func: _scaled_dot_product_flash_attention_for_cpu_backward, impl_ns: opwright::library}
  - {func: index_select, impl_ns: opwright::library}
  - {func: index_select.out, impl_ns: opwright::library}
  - {func: embedding_dense_backward, impl_ns: opwright::library}
  - {group: nll_loss_forward, impl_ns: opwright::library}
  - {group: nll_loss_backward, impl_ns: opwright::library}
  - {func: bernoulli_.float, impl_ns: opwright::library}

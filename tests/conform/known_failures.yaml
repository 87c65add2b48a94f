# What `opwright conform` may fail on our device, and why. docs/conformance.md describes the keys.
- op: nn.functional.linear_cross_entropy.chunked
  checks: [forward, noncontiguous, offset, grad]
  dtypes: [bfloat16, float16]
  reason: &by_device_type >-
    PyTorch picks the accumulation policy from a table of device types. The CPU gets "accurate",
    and an outside device gets one that keeps fewer intermediate values in float32.
- op: nn.functional.linear_cross_entropy.chunked_none
  checks: [forward, noncontiguous, offset, grad]
  dtypes: [bfloat16, float16]
  reason: *by_device_type
- op: log_softmax
  checks: [grad]
  dtypes: [bfloat16, float16]
  reason: >-
    Along the last axis the CPU rounds the sum and its logarithm to 16 bits, and we don't. The two
    backward passes then start from results that differ in their last bit, and a difference of
    nearly equal terms magnifies that beyond the tolerance in one element of 250.
- op: nn.functional.conv_transpose3d
  checks: [grad]
  dtypes: [float32]
  reason: >-
    The input's gradient sums 240 products in another order than the CPU's. Where they nearly
    cancel, one element of 256 is 1.9e-5 away, and the tolerance is 1e-5.
- op: masked.log_softmax
  checks: [grad]
  dtypes: [bfloat16, float16]
  reason: As for log_softmax.
- op: nn.functional.linear_cross_entropy
  checks: [grad]
  dtypes: [bfloat16, float16]
  reason: &in_a_chain >-
    The backward pass is a chain of ops, each of which rounds. One or two elements end outside the
    tolerance, and not between the CPU's value and the exact one.
- {op: cov, checks: [grad], dtypes: [bfloat16], reason: *in_a_chain}
- {op: dist, checks: [grad], dtypes: [bfloat16], reason: *in_a_chain}
- {op: nn.functional.softmin, checks: [grad], dtypes: [float16], reason: *in_a_chain}
- op: torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
  checks: [grad]
  dtypes: [float32]
  reason: One element of 768 is 1.05e-5 away, and the tolerance is 1e-5.

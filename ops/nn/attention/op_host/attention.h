// Attention(query, key, value, mask?; is_causal, scale?) -> (out, logsumexp)
// AttentionBackward(query, key, value, mask?, out, logsumexp, grad_out; is_causal, scale?)
//     -> (grad_query, grad_key, grad_value)
//
// Tensors are [batch, heads, positions, width]. Several heads of the query may share one of the key
// and value. The mask is added to the scores, and broadcasts to them.
#pragma once

#include "metadef/op_def.h"
#include "ops/linalg/common/operands.h"

namespace opwright::ops {

// The scores of all keys for one band of queries are all that is ever held.
struct AttentionTiling {
  // Both ops' operands lie in this order.
  enum OperandIndex {
    kQuery,
    kKey,
    kValue,
    kMask,
    kOut,
    kLogSumExp,
    kGradOut,
    kGradQuery,
    kGradKey,
    kGradValue,
    kOperandCount,
  };

  int64_t batch, heads, key_heads, queries, keys, width;
  int64_t band_rows;
  double scale;
  bool is_causal;
  bool has_mask;
  StackStrides strides[kOperandCount];  // That of logsumexp is as if it had a width of 1.

  int64_t Bands() const { return metadef::CeilDiv(queries, band_rows); }
};

// What the two ops share. The last fills in all of `data`.
metadef::Status InferAttentionType(metadef::InferContext& context);
metadef::Status CheckAttentionShapes(const metadef::InferContext& context);
void DescribeAttention(const metadef::TilingContext& context, AttentionTiling& data);

// Divides `units` among the cores, each with room for `elements` sums.
void ShareAttention(const metadef::TilingContext& context, int64_t units, int64_t elements,
                    metadef::Tiling& tiling);
metadef::TilingFields NameAttentionFields(const metadef::Tiling& tiling);

inline metadef::DataType SumTypeOf(metadef::DataType dtype) {
  return dtype == metadef::DataType::kFloat64 ? dtype : metadef::DataType::kFloat32;
}

}  // namespace opwright::ops

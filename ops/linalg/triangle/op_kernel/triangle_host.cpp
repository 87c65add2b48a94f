#include "ops/linalg/triangle/op_host/triangle.h"
#include "targets/host/matrix/library_kernel.h"

namespace opwright::ops {
namespace {

using namespace metadef;

template <bool kIsUpper, class Word>
void KeepTriangle(const KernelCall& call, int64_t block) {
  const auto& data = call.tiling->As<TriangleTiling>();
  const auto [columns, in_step, out_step] = data.columns;
  const auto share = host::ShareOf(data.row_count, call, block);
  for (int64_t next = share.front(); next <= share.back();) {
    const auto* in = reinterpret_cast<const Word*>(host::DataOf(call.operands[0]));
    auto* out = reinterpret_cast<Word*>(host::DataOf(call.operands[1]));
    int64_t matrix = next / data.rows.extent;
    for (const auto& axis : std::span(data.stack, data.stack_rank) | std::views::reverse) {
      in += matrix % axis.extent * axis.in_stride;
      out += matrix % axis.extent * axis.out_stride;
      matrix /= axis.extent;
    }
    for (int64_t row = next % data.rows.extent; row < data.rows.extent && next <= share.back();
         ++row, ++next) {
      const Word* from = in + row * data.rows.in_stride;
      Word* to = out + row * data.rows.out_stride;
      const int64_t edge = std::clamp<int64_t>(row + data.diagonal + !kIsUpper, 0, columns);
      for (int64_t i = kIsUpper ? edge : 0; i < (kIsUpper ? columns : edge); ++i) {
        to[i * out_step] = from[i * in_step];
      }
      for (int64_t i = kIsUpper ? 0 : edge; i < (kIsUpper ? edge : columns); ++i) {
        to[i * out_step] = 0;
      }
    }
  }
}

template <bool kIsUpper>
void RunBlock(const KernelCall& call, int64_t block) {
  host::WithWordOf(call.operands[0].dtype,
                   [&]<class Word>(Word) { KeepTriangle<kIsUpper, Word>(call, block); });
}

OPWRIGHT_AT_LOAD(host::ForEachRealType([](DataType dtype) {
  host::RegisterKernel<RunBlock<false>>("LowerTriangle", dtype);
  host::RegisterKernel<RunBlock<true>>("UpperTriangle", dtype);
}));

}  // namespace
}  // namespace opwright::ops

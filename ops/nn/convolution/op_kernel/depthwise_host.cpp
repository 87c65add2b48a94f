// Depthwise convolution of contiguous images, in float32. Once a plane is padded, each tap is one
// shift of it in memory, so its lines are summed as one long run.
#include <utility>

#include "ops/nn/convolution/op_host/convolution.h"
#include "targets/host/matrix/library_kernel.h"
#include "targets/host/matrix/vectorized.h"
#include "targets/host/rearrange.h"

namespace opwright::ops {
namespace {

using namespace metadef;
using Data = ConvolutionTiling;
using Vector [[gnu::vector_size(32), gnu::aligned(4), gnu::may_alias]] = float;

constexpr int kLanes = sizeof(Vector) / sizeof(float);
constexpr int kVectors = Data::kDepthwiseRun / kLanes;

void SumTaps(const Data& data, const float* padded, const float* weight, float bias, float* sums,
             int64_t count) {
  const Data::Axis &down = data.axes[1], &across = data.axes[2];
  for (int64_t first = 0; first < count; first += Data::kDepthwiseRun) {
    Vector totals[kVectors];
    for (Vector& total : totals) total = Vector{} + bias;
    const float* tap = weight;
    for (int64_t y = 0; y < down.kernel; ++y) {
      const float* shifted = padded + first + y * down.dilation * data.PaddedWidth();
      for (int64_t x = 0; x < across.kernel; ++x, ++tap, shifted += across.dilation) {
        for (int i = 0; i < kVectors; ++i) {
          totals[i] += *tap * *reinterpret_cast<const Vector*>(shifted + i * kLanes);
        }
      }
    }
    for (int i = 0; i < kVectors; ++i) reinterpret_cast<Vector*>(sums + first)[i] = totals[i];
  }
}

void CopyLines(float* to, int64_t to_width, const float* from, int64_t from_width, int64_t lines,
               int64_t length) {
  host::Rearrange({reinterpret_cast<std::byte*>(to), to_width, 1},
                  {reinterpret_cast<std::byte*>(const_cast<float*>(from)), from_width, 1}, lines,
                  length, sizeof(float));
}

void RunBlock(const KernelCall& call, int64_t block) {
  const auto& data = call.tiling->As<Data>();
  const Data::Axis &down = data.axes[1], &across = data.axes[2];
  const auto operand = [&](int i) { return static_cast<float*>(call.operands[i].address); };
  const int64_t width = data.PaddedWidth(), pieces = data.LinePieces();
  float* const padded = host::WorkspaceOf<float>(call, block);
  float* const sums = padded + data.PaddedElements();

  for (int64_t zeroed_for = -1;
       const int64_t index : host::ShareOf(data.batch * data.groups * pieces, call, block)) {
    const int64_t plane = index / pieces, channel = plane % data.groups;
    const int64_t first = index % pieces * data.piece_lines;
    const int64_t lines = std::min(data.piece_lines, down.features - first);
    const int64_t top = first - down.padding, begin = std::max<int64_t>(top, 0);
    const int64_t end = std::min(top + lines + (down.kernel - 1) * down.dilation, down.image);
    // The same piece of another plane has its padding in the same places.
    if (std::exchange(zeroed_for, first) != first) std::fill_n(padded, data.PaddedElements(), 0.0f);
    if (begin < end) {
      CopyLines(padded + (begin - top) * width + across.padding, width,
                operand(0) + (plane * down.image + begin) * across.image, across.image, end - begin,
                across.image);
    }
    const float bias = data.has_bias ? operand(Data::kBiasIndex)[channel] : 0;
    host::Vectorized([&] {
      SumTaps(data, padded, operand(1) + channel * data.Taps(), bias, sums, lines * width);
    });
    CopyLines(operand(3) + (plane * down.features + first) * across.features, across.features, sums,
              width, lines, across.features);
  }
}

OPWRIGHT_AT_LOAD([] {
  for (const DataType dtype : {DataType::kFloat16, DataType::kBFloat16, DataType::kFloat32}) {
    host::RegisterKernel<RunBlock>(
        "Convolution", dtype,
        {.key = kConvolutionDepthwise, .operand_type = DataType::kFloat32, .needs_casts = true});
  }
}());

}  // namespace
}  // namespace opwright::ops

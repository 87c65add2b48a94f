// A convolution relates an image [N, C, ...] to features [N, F, ...] by a weight [F, C / groups,
// ...], in one to three dimensions. Two ops compute any one of the three from the others:
//
//   Convolution(input, weight, bias?): features from an image or, transposed, the other way.
//   ConvolutionWeightGrad(image, features, weight): it reads only the shape and layout of `weight`.
//
// Each operand is contiguous or channels-last.
#pragma once

#include "metadef/op_def.h"
#include "ops/linalg/common/operands.h"

namespace opwright::ops {

// ConvolutionWeightGrad takes the first four. The output padding is the end of the image that no
// feature sees: a transposed convolution adds it, and a plain one leaves it out.
enum ConvolutionAttribute { kStride, kPadding, kDilation, kGroups, kTransposed, kOutputPadding };

enum ConvolutionKey : uint64_t {
  kConvolutionDirect,     // By the target's library, which divides the work itself.
  kConvolutionUnfolded,   // As matrix products with the image's patches.
  kConvolutionDepthwise,  // A channel's plane at a time.
};

// It has no padding bytes, so that it can serve as the key of a cache.
struct ConvolutionTiling {
  enum Result : int64_t { kFeatures, kImage, kWeight };
  struct Axis {
    int64_t image, features, kernel, stride, padding, dilation;

    // Negative where the image's end is not read.
    int64_t EndPadding() const {
      return (features - 1) * stride + (kernel - 1) * dilation + 1 - image - padding;
    }
  };
  // The strides of the first two axes, and of the others taken as one.
  struct Layout {
    int64_t outer, channel, position;
  };

  Result result;
  int64_t has_bias;
  int64_t batch, groups;
  int64_t image_channels, feature_channels;  // Of one group.
  int64_t spatial_rank;
  Axis axes[3];  // The last `spatial_rank` count, and any before them have extents of 1.
  Layout image, features, weight;

  // Unfolded: how many of the features' lines, and of a group's image channels, go into a product.
  // Depthwise: the first alone.
  int64_t piece_lines, piece_channels;

  // Where the image, the features and the weight are among the operands.
  std::array<int, 3> OperandIndices() const {
    if (result == kWeight) return {0, 1, 3};
    return {result == kImage ? 3 : 0, result == kImage ? 0 : 3, 1};
  }
  static constexpr int kBiasIndex = 2;

  // If so, the image is its own patches.
  bool IsPointwise() const {
    return std::ranges::all_of(axes, [](const Axis& axis) {
      return axis.kernel == 1 && axis.stride == 1 && axis.padding == 0 &&
             axis.image == axis.features;
    });
  }

  // Depthwise: a block's workspace holds a piece of the padded image, and then its sums. Both have
  // room for a whole last run.
  static constexpr int64_t kDepthwiseRun = 64;
  int64_t PaddedWidth() const { return axes[2].image + 2 * axes[2].padding; }
  int64_t PaddedElements() const {
    const int64_t lines = piece_lines + (axes[1].kernel - 1) * axes[1].dilation + 1;
    return metadef::RoundUp(lines * PaddedWidth(), kDepthwiseRun) + kDepthwiseRun;
  }

  int64_t LinePieces() const { return metadef::CeilDiv(Lines(), piece_lines); }
  int64_t ChannelPieces() const { return metadef::CeilDiv(image_channels, piece_channels); }
  int64_t Taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
  int64_t Lines() const { return axes[0].features * axes[1].features; }
  int64_t FeaturePositions() const { return Lines() * axes[2].features; }
  int64_t ImagePositions() const { return axes[0].image * axes[1].image * axes[2].image; }
};

void AddConvolutionTemplates(metadef::OpDef& op);

// Gives the output the channels-last layout, unless all of `operands` are contiguous.
void InferConvolutionLayout(metadef::InferContext& context,
                            std::span<const metadef::TensorDesc> operands);

}  // namespace opwright::ops

#include <numeric>
#include <optional>

#include "ops/nn/convolution/op_host/convolution.h"

namespace opwright::ops {
namespace {

using namespace metadef;
using Data = ConvolutionTiling;

// Costs, in multiplications: a library's call, a matrix product's, and copying a patch's element.
constexpr double kDirectCallCost = 1 << 20;
constexpr double kProductCallCost = 8 << 10;
constexpr double kUnfoldCost = 16;
// Fewer columns than this make a matrix product slow.
constexpr int64_t kFewestPiecePositions = 192;

std::optional<Data::Layout> LayoutOf(const TensorDesc& tensor) {
  const int rank = tensor.shape.rank();
  const int64_t channels = tensor.shape.extent(1), positions = CountOf(tensor, 2);
  if (IsPacked(tensor, 0, rank)) return Data::Layout{channels * positions, positions, 1};
  if (IsPacked(tensor, 0, 1, channels * positions) && IsPacked(tensor, 1, 2) &&
      IsPacked(tensor, 2, rank, channels)) {
    return Data::Layout{channels * positions, 1, channels};
  }
  return std::nullopt;
}

// Fills in all but the pieces. False if an operand has another layout.
bool DescribeProblem(const TilingContext& context, Data& data) {
  const std::span<const Attribute> attributes = context.attributes();
  const std::span<const TensorDesc> operands = context.operands();
  data.result = attributes.size() <= kTransposed          ? Data::kWeight
                : std::get<bool>(attributes[kTransposed]) ? Data::kImage
                                                          : Data::kFeatures;
  const auto [image_index, features_index, weight_index] = data.OperandIndices();
  const TensorDesc &image = operands[image_index], &features = operands[features_index],
                   &weight = operands[weight_index];
  const auto image_layout = LayoutOf(image), features_layout = LayoutOf(features),
             weight_layout = LayoutOf(weight);
  if (!image_layout || !features_layout || !weight_layout) return false;
  data.image = *image_layout;
  data.features = *features_layout;
  data.weight = *weight_layout;

  data.has_bias = data.result != Data::kWeight && IsPresent(operands[Data::kBiasIndex]);
  data.batch = image.shape.extent(0);
  data.groups = std::get<int64_t>(attributes[kGroups]);
  data.image_channels = weight.shape.extent(1);
  data.feature_channels = weight.shape.extent(0) / data.groups;
  data.spatial_rank = image.shape.rank() - 2;
  std::ranges::fill(data.axes, Data::Axis{1, 1, 1, 1, 0, 1});
  for (int axis = 0; axis < data.spatial_rank; ++axis) {
    const auto get = [&](ConvolutionAttribute index) {
      return std::get<std::vector<int64_t>>(attributes[index]).at(axis);
    };
    data.axes[3 - data.spatial_rank + axis] = {image.shape.extent(2 + axis),
                                               features.shape.extent(2 + axis),
                                               weight.shape.extent(2 + axis),
                                               get(kStride),
                                               get(kPadding),
                                               get(kDilation)};
  }
  data.piece_lines = data.piece_channels = 0;
  return true;
}

Verdict RefuseLayout() {
  return Verdict::Fail(Status::Error("operands must be contiguous or channels-last"));
}

double UnfoldedCost(const Data& data) {
  const double patch_elements = 1.0 * data.image_channels * data.Taps() * data.FeaturePositions();
  return data.batch * data.groups *
         (kProductCallCost + patch_elements * (data.feature_channels + kUnfoldCost));
}

bool FitsFloat32(DataType dtype) {
  return KindOf(dtype) == TypeKind::kFloat && dtype != DataType::kFloat64;
}

// A library would first reorder the channels into vectors, which takes longer than the sums.
Verdict TileDepthwise(const TilingContext& context, Tiling& tiling) {
  Data& data = tiling.Emplace<Data>();
  if (!DescribeProblem(context, data)) return RefuseLayout();
  const auto& [depth, down, across] = data.axes;
  if (data.result != Data::kFeatures || data.image_channels != 1 || data.feature_channels != 1) {
    return Verdict::Decline("it is not depthwise");
  }
  if (!FitsFloat32(context.compute_type()) || data.spatial_rank > 2 || down.stride > 1 ||
      across.stride > 1 || data.image.position != 1 || data.features.position != 1) {
    return Verdict::Decline("it takes only contiguous planes of floats, with a stride of 1");
  }
  const int64_t width = data.PaddedWidth();
  if (width > 2 * across.features) return Verdict::Decline("most sums would fall between lines");
  const int64_t lines = context.platform().local_memory_bytes / (2 * sizeof(float) * width);
  data.piece_lines = CeilDiv(down.features, CeilDiv(down.features, std::max<int64_t>(lines, 1)));
  const int64_t planes = data.batch * data.groups;
  const int64_t bytes = planes * data.FeaturePositions() * (2 * sizeof(float) + data.Taps());
  tiling.block_count = std::min(planes * data.LinePieces(), CoresFor(bytes, context.platform()));
  tiling.workspace_bytes = tiling.block_count * 2 * data.PaddedElements() * sizeof(float);
  tiling.key = kConvolutionDepthwise;
  return Verdict::Capable();
}

Verdict TileDirect(const TilingContext& context, Tiling& tiling) {
  if (!FitsFloat32(context.compute_type())) return Verdict::Decline("libraries have no such dtype");
  Data& data = tiling.Emplace<Data>();
  if (!DescribeProblem(context, data)) return RefuseLayout();
  if (UnfoldedCost(data) < kDirectCallCost) return Verdict::Decline("the problem is small");
  if (data.IsPointwise() && data.result != Data::kWeight && data.groups == 1 &&
      data.image.position == 1 && data.FeaturePositions() >= kFewestPiecePositions) {
    return Verdict::Decline("it is a matrix product as it lies, and needs no reorder");
  }
  for (const Data::Axis& axis : data.axes) {
    if (axis.EndPadding() <= -axis.stride) {
      return Verdict::Decline("the output padding exceeds the stride");
    }
  }
  tiling.key = kConvolutionDirect;
  return Verdict::Capable();
}

Verdict TileUnfolded(const TilingContext& context, Tiling& tiling) {
  Data& data = tiling.Emplace<Data>();
  if (!DescribeProblem(context, data)) return RefuseLayout();
  const Platform& platform = context.platform();
  const int64_t cores = CoresForProducts(UnfoldedCost(data), 0, platform);
  const int64_t element_bytes = SizeOf(context.outputs()[0].dtype);
  const int64_t line = data.axes[2].features;

  // Blocks write apart: they divide the features by lines, and an image or a weight by channels.
  const int64_t wholes = data.groups * (data.result == Data::kWeight ? 1 : data.batch);
  const int64_t parts = wholes >= 8 * cores ? 1 : cores / std::gcd(cores, wholes);
  const bool cuts_channels = data.result != Data::kFeatures && data.weight.position == 1;
  data.piece_channels = CeilDiv(data.image_channels, cuts_channels ? parts : 1);
  const int64_t patch_bytes = data.piece_channels * data.Taps() * element_bytes;
  const int64_t positions =
      std::max(platform.local_memory_bytes / patch_bytes, kFewestPiecePositions);
  int64_t line_pieces = data.IsPointwise() ? 1 : CeilDiv(data.Lines(), CeilDiv(positions, line));
  if (data.result == Data::kFeatures) line_pieces = RoundUp(line_pieces, parts);
  data.piece_lines = CeilDiv(data.Lines(), line_pieces);

  const int64_t pieces = data.result == Data::kFeatures ? data.LinePieces() : data.ChannelPieces();
  tiling.block_count = std::min(cores, wholes * pieces);
  if (!data.IsPointwise()) {
    tiling.workspace_bytes =
        tiling.block_count * RoundUp(patch_bytes * data.piece_lines * line, 64);
  }
  tiling.key = kConvolutionUnfolded;
  return Verdict::Capable();
}

TilingFields DescribeUnfolded(const Tiling& tiling) {
  const auto& data = tiling.As<Data>();
  return {{"piece_lines", data.piece_lines}, {"piece_channels", data.piece_channels}};
}

}  // namespace

void AddConvolutionTemplates(OpDef& op) {
  op.templates().Add(kAnyArchitecture, -100, {"depthwise", TileDepthwise});
  op.templates().Add(kAnyArchitecture, 0, {"direct", TileDirect});
  op.templates().Add(kAnyArchitecture, 100, {"unfolded", TileUnfolded, DescribeUnfolded});
}

}  // namespace opwright::ops

// Convolution as matrix products. The image's patches form a matrix with a row for each channel and
// tap, and a column for each position of the features, which is then the weight times the patches.
#include "ops/nn/convolution/op_host/convolution.h"
#include "targets/host/matrix/library_kernel.h"
#include "targets/host/onednn/gemm.h"

namespace opwright::ops {
namespace {

using namespace metadef;
using host::Matrix;
using Data = ConvolutionTiling;

// Some channels and some lines of one group of one sample.
template <class T>
class Piece {
 public:
  Piece(const KernelCall& call, int64_t block, int64_t sample, int64_t group, int64_t channel_piece,
        int64_t line_piece)
      : data_(call.tiling->As<Data>()),
        first_line_(line_piece * data_.piece_lines),
        lines_(std::min(data_.piece_lines, data_.Lines() - first_line_)) {
    const auto [image_index, features_index, weight_index] = data_.OperandIndices();
    const int64_t channel = channel_piece * data_.piece_channels;
    const int64_t channels = std::min(data_.piece_channels, data_.image_channels - channel);
    const int64_t first_channel = group * data_.image_channels + channel;
    const int64_t first_feature = group * data_.feature_channels;
    const int64_t line = data_.axes[2].features;
    const auto activations = [&](int index, const Data::Layout& layout, int64_t first,
                                 int64_t count, int64_t positions) {
      return host::MatrixOf(call.operands[index], sample * layout.outer + first * layout.channel,
                            count, positions, layout.channel, layout.position);
    };
    image = activations(image_index, data_.image, first_channel, channels, data_.ImagePositions());
    features = activations(features_index, data_.features, first_feature, data_.feature_channels,
                           data_.FeaturePositions())
                   .Columns(first_line_ * line, lines_ * line);
    weight = host::MatrixOf(call.operands[weight_index],
                            first_feature * data_.weight.outer + channel * data_.weight.channel,
                            data_.feature_channels, channels * data_.Taps(), data_.weight.outer, 1);
    patches = Matrix::Dense(host::WorkspaceOf<T>(call, block), weight.columns, features.columns);

    static constexpr T kZero = 0;
    const bool is_image = data_.result == Data::kImage;
    const Matrix& result = is_image ? image : features;
    bias = {reinterpret_cast<std::byte*>(const_cast<T*>(&kZero)),
            result.dtype,
            result.rows,
            result.columns,
            0,
            0};
    if (data_.has_bias) {
      bias =
          host::MatrixOf(call.operands[Data::kBiasIndex], is_image ? first_channel : first_feature,
                         result.rows, result.columns, 1, 0);
    }
  }

  // The patches, which for a pointwise convolution are the image itself.
  Matrix Unfold() const {
    if (data_.IsPointwise()) return OwnPositions();
    if (std::ranges::any_of(data_.axes, [](const Data::Axis& axis) {
          return axis.padding > 0 || axis.EndPadding() > 0;
        })) {
      std::fill_n(patches.Row<T>(0), patches.rows * patches.columns, 0);
    }
    ForEachPair([](T& patch, const T& pixel) { patch = pixel; });
    return patches;
  }

  // image += weight^T x features, folded.
  void AddToImage() const {
    if (data_.IsPointwise())
      return host::Gemm<T>({OwnPositions(), weight.Transposed(), features, 1, 1});
    host::Gemm<T>({patches, weight.Transposed(), features});
    ForEachPair([](const T& patch, T& pixel) { pixel += patch; });
  }

  Matrix image, features, weight, patches;
  Matrix bias;  // In the result's shape, and zero if there is none.

 private:
  Matrix OwnPositions() const {
    return image.Columns(first_line_ * data_.axes[2].features, features.columns);
  }

  // Calls visit(patch, pixel) for each element of the patches that is not padding.
  template <class Visit>
  void ForEachPair(Visit visit) const {
    const auto& [depth, height, width] = data_.axes;
    const int64_t step = width.stride * image.column_stride;
    for (int64_t tap = 0; tap < data_.Taps(); ++tap) {
      const int64_t dz = tap / width.kernel / height.kernel * depth.dilation - depth.padding;
      const int64_t dy = tap / width.kernel % height.kernel * height.dilation - height.padding;
      const int64_t dx = tap % width.kernel * width.dilation - width.padding;
      const int64_t first = CeilDiv(-dx, width.stride);
      const int64_t count =
          std::min(width.features, CeilDiv(width.image - dx, width.stride)) - first;
      for (int64_t line = 0; line < lines_ && count > 0; ++line) {
        const int64_t z = (first_line_ + line) / height.features * depth.stride + dz;
        const int64_t y = (first_line_ + line) % height.features * height.stride + dy;
        if (z < 0 || z >= depth.image || y < 0 || y >= height.image) continue;
        const int64_t position = (z * height.image + y) * width.image + first * width.stride + dx;
        for (int64_t channel = 0; channel < image.rows; ++channel) {
          // The patches' rows are in the order in which the weight lies.
          const int64_t row = channel * data_.weight.channel + tap * data_.weight.position;
          T* __restrict patch = patches.Row<T>(row) + line * width.features + first;
          T* __restrict pixel = image.Row<T>(channel) + position * image.column_stride;
          for (int64_t i = 0; i < count; ++i) visit(patch[i], pixel[i * step]);
        }
      }
    }
  }

  const Data& data_;
  const int64_t first_line_;
  const int64_t lines_;
};

template <class T>
void ComputeFeatures(const KernelCall& call, int64_t block) {
  const auto& data = call.tiling->As<Data>();
  const int64_t pieces = data.LinePieces();
  for (const int64_t unit : host::ShareOf(data.batch * data.groups * pieces, call, block)) {
    const int64_t whole = unit / pieces;
    const Piece<T> piece(call, block, whole / data.groups, whole % data.groups, 0, unit % pieces);
    host::Gemm<T>({.out = piece.features,
                   .left = piece.weight,
                   .right = piece.Unfold(),
                   .beta = static_cast<T>(data.has_bias),
                   .addend = piece.bias});
  }
}

template <class T>
void ComputeImage(const KernelCall& call, int64_t block) {
  const auto& data = call.tiling->As<Data>();
  const int64_t pieces = data.ChannelPieces();
  for (const int64_t unit : host::ShareOf(data.batch * data.groups * pieces, call, block)) {
    const int64_t whole = unit / pieces;
    for (int64_t lines = 0; lines < data.LinePieces(); ++lines) {
      const Piece<T> piece(call, block, whole / data.groups, whole % data.groups, unit % pieces,
                           lines);
      if (lines == 0) host::Copy(piece.image, piece.bias);
      piece.AddToImage();
    }
  }
}

// Each element sums over every position, so it is done in float64. Large float32 problems, for
// which that would cost time, take the direct template.
template <class T>
void ComputeWeight(const KernelCall& call, int64_t block) {
  const auto& data = call.tiling->As<Data>();
  const int64_t pieces = data.ChannelPieces(), line_pieces = data.LinePieces();
  for (const int64_t unit : host::ShareOf(data.groups * pieces, call, block)) {
    for (int64_t term = 0; term < data.batch * line_pieces; ++term) {
      const Piece<T> piece(call, block, term / line_pieces, unit / pieces, unit % pieces,
                           term % line_pieces);
      host::Gemm<double>({.out = piece.weight,
                          .left = piece.features,
                          .right = piece.Unfold().Transposed(),
                          .beta = static_cast<double>(term > 0)});
    }
  }
}

template <class T>
void Convolve(const KernelCall& call, int64_t block) {
  const bool is_transposed = call.tiling->As<Data>().result == Data::kImage;
  is_transposed ? ComputeImage<T>(call, block) : ComputeFeatures<T>(call, block);
}

OPWRIGHT_AT_LOAD(host::ForEachNumberType([]<class T>(DataType dtype, T) {
  const host::KernelOptions options = {
      .key = kConvolutionUnfolded, .operand_type = host::kDataTypeOf<T>, .needs_casts = true};
  host::RegisterKernel<Convolve<T>>("Convolution", dtype, options);
  if constexpr (std::is_floating_point_v<T>) {
    host::RegisterKernel<ComputeWeight<T>>("ConvolutionWeightGrad", dtype, options);
  }
}));

}  // namespace
}  // namespace opwright::ops

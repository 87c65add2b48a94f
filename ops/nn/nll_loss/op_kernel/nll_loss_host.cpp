// One element a row counts, so rows go in chunks: their elements are picked as words, whatever the
// dtype, and converted together.
#include "ops/nn/nll_loss/op_host/nll_loss.h"
#include "targets/host/matrix/library_kernel.h"

namespace opwright::ops {
namespace {

using namespace metadef;
using enum NllLossTiling::InputIndex;
using host::Matrix;

constexpr int64_t kChunk = 256;

Matrix VectorOf(const Operand& operand, int64_t first, int64_t count, int64_t stride) {
  return host::MatrixOf(operand, first * stride, 1, count, 0, stride);
}

template <class Word>
struct Chunk {
  Chunk(const KernelCall& call, int64_t first, int64_t end)
      : data(call.tiling->As<NllLossTiling>()),
        dtype(call.operands[kScores].dtype),
        first(first),
        count(std::min(kChunk, end - first)) {
    for (int64_t i = 0; i < count; ++i) {
      targets[i] = host::IndexAt(call.operands[kTargets], (first + i) * data.target_stride);
    }
    if (data.has_weights) {
      Pick(call.operands[kWeights], 0, data.weight_stride, weights);
    } else {
      for (int64_t i = 0; i < count; ++i) weights[i] = Counts(i);
    }
  }

  bool Counts(int64_t i) const { return targets[i] != data.ignored; }
  Matrix Words() { return {reinterpret_cast<std::byte*>(words), dtype, 1, count, count, 1}; }
  Matrix Values(double* values) const { return Matrix::Dense(values, 1, count); }

  // The element of each row's target, or zero where that is ignored.
  void Pick(const Operand& operand, int64_t row_stride, int64_t class_stride, double* values) {
    const auto* from = reinterpret_cast<const Word*>(host::DataOf(operand));
    for (int64_t i = 0; i < count; ++i) {
      words[i] = Counts(i) ? from[(first + i) * row_stride + targets[i] * class_stride] : 0;
    }
    host::Copy(Values(values), Words());
  }

  const NllLossTiling& data;
  const DataType dtype;
  const int64_t first, count;
  int64_t targets[kChunk];
  double weights[kChunk];
  Word words[kChunk];
};

template <class Word>
void ComputeLoss(const KernelCall& call) {
  const auto& data = call.tiling->As<NllLossTiling>();
  const Operand &loss = call.operands[call.input_count], &total = call.operands.back();
  double sum = 0, total_weight = 0;
  for (int64_t first = 0; first < data.rows; first += kChunk) {
    Chunk<Word> chunk(call, first, data.rows);
    double losses[kChunk], chunk_sum = 0;
    chunk.Pick(call.operands[kScores], data.scores.row, data.scores.column, losses);
    for (int64_t i = 0; i < chunk.count; ++i) {
      chunk_sum += losses[i] = chunk.Counts(i) ? -losses[i] * chunk.weights[i] : 0;
      total_weight += chunk.weights[i];
    }
    sum += chunk_sum;
    if (data.reduction == data.kNone) {
      host::Copy(VectorOf(loss, first, chunk.count, data.loss_stride), chunk.Values(losses));
    }
  }
  if (data.reduction == data.kMean) sum /= total_weight;
  if (data.reduction != data.kNone) host::Copy(VectorOf(loss, 0, 1, 1), Matrix::Dense(&sum, 1, 1));
  if (!data.has_total) total_weight = 0;
  host::Copy(VectorOf(total, 0, 1, 1), Matrix::Dense(&total_weight, 1, 1));
}

template <class Word>
void ComputeGradient(const KernelCall& call, int64_t block) {
  const auto& data = call.tiling->As<NllLossTiling>();
  auto* gradient = reinterpret_cast<Word*>(host::DataOf(call.operands.back()));
  double divisor = 1;
  if (data.reduction == data.kMean) {
    host::Copy(Matrix::Dense(&divisor, 1, 1), VectorOf(call.operands[kTotalWeight], 0, 1, 1));
  }
  const auto rows = host::ShareOf(data.rows, call, block);
  for (int64_t first = rows.front(); first <= rows.back(); first += kChunk) {
    Chunk<Word> chunk(call, first, rows.back() + 1);
    double grads[kChunk];
    host::Copy(chunk.Values(grads),
               VectorOf(call.operands[kGrad], first, chunk.count, data.loss_stride));
    for (int64_t i = 0; i < chunk.count; ++i) grads[i] = -grads[i] / divisor * chunk.weights[i];
    host::Copy(chunk.Words(), chunk.Values(grads));
    for (int64_t i = 0; i < chunk.count; ++i) {
      Word* row = gradient + (first + i) * data.scores.row;
      if (data.scores.column == 1) {
        std::fill_n(row, data.classes, 0);
      } else {
        for (int64_t c = 0; c < data.classes; ++c) row[c * data.scores.column] = 0;
      }
      if (chunk.Counts(i)) row[chunk.targets[i] * data.scores.column] = chunk.words[i];
    }
  }
}

void RunForward(const KernelCall& call, int64_t) {
  host::WithWordOf(call.operands[kScores].dtype,
                   [&]<class Word>(Word) { ComputeLoss<Word>(call); });
}

void RunBackward(const KernelCall& call, int64_t block) {
  host::WithWordOf(call.operands[kScores].dtype,
                   [&]<class Word>(Word) { ComputeGradient<Word>(call, block); });
}

OPWRIGHT_AT_LOAD(host::ForEachFloatType([](DataType dtype, auto) {
  host::RegisterKernel<RunForward>("NllLoss", dtype);
  host::RegisterKernel<RunBackward>("NllLossBackward", dtype);
}));

}  // namespace
}  // namespace opwright::ops

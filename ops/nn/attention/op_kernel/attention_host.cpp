// Attention, a band of queries at a time, so that its scores stay in the core's cache.
#include <cmath>
#include <limits>

#include "ops/nn/attention/op_host/attention.h"
#include "targets/host/matrix/library_kernel.h"
#include "targets/host/matrix/vectorized.h"
#include "targets/host/onednn/gemm.h"

namespace opwright::ops {
namespace {

using namespace metadef;
using enum AttentionTiling::OperandIndex;
using host::Matrix;

// Folds term(0), ... term(count - 1) in many independent lanes, which the compiler vectorizes.
template <class T, class Term, class Combine>
T Fold(int64_t count, T identity, Term term, Combine combine) {
  constexpr int kLanes = 64 / sizeof(T);
  T lanes[kLanes];
  std::fill_n(lanes, kLanes, identity);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
#pragma GCC unroll 1
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = combine(lanes[lane], term(i + lane));
  }
  for (; i < count; ++i) identity = combine(identity, term(i));
  for (int width = kLanes / 2; width > 0; width /= 2) {
    for (int lane = 0; lane < width; ++lane)
      lanes[lane] = combine(lanes[lane], lanes[lane + width]);
  }
  return combine(identity, lanes[0]);
}

template <class T>
void Subtract(std::span<T> row, T amount) {
  for (T& value : row) value -= amount;
}

// Hands out a block's workspace.
template <class T>
struct Arena {
  Matrix Take(int64_t rows, int64_t columns) {
    return Matrix::Dense(std::exchange(next, next + rows * columns), rows, columns);
  }
  T* next;
};

// The CPU rounds what it multiplies to a 16-bit dtype, and the results are to be the CPU's.
void RoundTo(DataType dtype, const Matrix& dense) {
  if (dtype == dense.dtype) return;
  constexpr int64_t kChunk = 2048;
  alignas(64) std::byte narrow[kChunk * 2];
  const int64_t total = dense.rows * dense.columns;
  for (int64_t first = 0; first < total; first += kChunk) {
    const int64_t count = std::min(kChunk, total - first);
    const Matrix part = {dense.At(0, first), dense.dtype, 1, count, count, 1};
    host::Copy({narrow, dtype, 1, count, count, 1}, part);
    host::Copy(part, {narrow, dtype, 1, count, count, 1});
  }
}

Matrix HeadOf(const KernelCall& call, int operand, int64_t sample, int64_t head, int64_t rows,
              int64_t columns) {
  const StackStrides& strides = call.tiling->As<AttentionTiling>().strides[operand];
  return host::MatrixOf(call.operands[operand], sample * strides.outer + head * strides.batch, rows,
                        columns, strides.row, strides.column);
}

// Some queries of one head, and the keys that any of them sees.
template <class T>
class Band {
 public:
  Band(const KernelCall& call, int64_t sample, int64_t head, int64_t index)
      : call_(call),
        data_(call.tiling->As<AttentionTiling>()),
        sample_(sample),
        head_(head),
        first_(index * data_.band_rows),
        rows(std::min(data_.band_rows, data_.queries - first_)),
        keys(data_.is_causal ? std::min(data_.keys, first_ + rows) : data_.keys) {}

  Matrix OfQueries(int operand, int64_t columns) const {
    return HeadOf(call_, operand, sample_, head_, data_.queries, columns).Rows(first_, rows);
  }
  Matrix OfQueries(int operand) const { return OfQueries(operand, data_.width); }
  Matrix OfKeys(int operand) const {
    const int64_t key_head = head_ / (data_.heads / data_.key_heads);
    return HeadOf(call_, operand, sample_, key_head, keys, data_.width);
  }

  void ComputeScores(const Matrix& scores) const {
    host::Gemm<T>({.out = scores,
                   .left = OfQueries(kQuery),
                   .right = OfKeys(kKey).Transposed(),
                   .alpha = static_cast<T>(data_.scale),
                   .beta = static_cast<T>(data_.has_mask),
                   .addend = OfQueries(kMask, keys)});
    for (int64_t row = 0; data_.is_causal && row < rows; ++row) {
      T* values = scores.Row<T>(row);
      std::fill(values + std::min(keys, first_ + row + 1), values + keys, kHidden);
    }
  }

  static constexpr T kHidden = -std::numeric_limits<T>::infinity();

 private:
  const KernelCall& call_;
  const AttentionTiling& data_;
  const int64_t sample_, head_, first_;

 public:
  const int64_t rows, keys;
};

template <class T>
std::span<T> RowOf(const Matrix& matrix, int64_t row) {
  return {matrix.Row<T>(row), static_cast<size_t>(matrix.columns)};
}

template <class T>
void Attend(const Band<T>& band, Arena<T> arena) {
  const Matrix out = band.OfQueries(kOut);
  const Matrix weights = arena.Take(band.rows, band.keys);
  const Matrix mixed = arena.Take(band.rows, out.columns);
  const Matrix logs = arena.Take(band.rows, 1), sums = arena.Take(band.rows, 1);

  band.ComputeScores(weights);
  host::Vectorized([&] {
    for (int64_t row = 0; row < band.rows; ++row) {
      const std::span<T> scores = RowOf<T>(weights, row);
      const T most = Fold(
          band.keys, band.kHidden, [=](int64_t key) { return scores[key]; },
          [](T a, T b) { return a > b ? a : b; });
      Subtract(scores, *logs.Row<T>(row) = most == band.kHidden ? 0 : most);
    }
  });
  host::Exponentiate(weights);
  host::Vectorized([&] {
    for (int64_t row = 0; row < band.rows; ++row) {
      const T* values = weights.Row<T>(row);
      const T sum = Fold(band.keys, T{0}, [=](int64_t key) { return values[key]; }, std::plus());
      *sums.Row<T>(row) = sum == 0 ? 1 : sum;  // A query that sees no key gets zeros.
    }
  });
  RoundTo(out.dtype, weights);
  host::Gemm<T>({mixed, weights, band.OfKeys(kValue)});
  for (int64_t row = 0; row < band.rows; ++row) {
    const T sum = *sums.Row<T>(row), reciprocal = 1 / sum;
    for (T& value : RowOf<T>(mixed, row)) value *= reciprocal;
    *logs.Row<T>(row) += std::log(sum);
  }
  host::Copy(out, mixed);
  host::Copy(band.OfQueries(kLogSumExp, 1), logs);
}

// Writes the band's part of the query's gradient, and adds to those of the key and the value.
template <class T>
void Differentiate(const Band<T>& band, T scale, const Matrix& grad_key, const Matrix& grad_value,
                   Arena<T> arena) {
  const Matrix query = band.OfQueries(kQuery);
  const Matrix weights = arena.Take(band.rows, band.keys);
  const Matrix grad_scores = arena.Take(band.rows, band.keys);
  const Matrix out = arena.Take(band.rows, query.columns);
  const Matrix grad_out = arena.Take(band.rows, query.columns);
  const Matrix logs = arena.Take(band.rows, 1);
  host::Copy(out, band.OfQueries(kOut));
  host::Copy(grad_out, band.OfQueries(kGradOut));
  host::Copy(logs, band.OfQueries(kLogSumExp, 1));

  band.ComputeScores(weights);
  host::Vectorized([&] {
    for (int64_t row = 0; row < band.rows; ++row)
      Subtract(RowOf<T>(weights, row), *logs.Row<T>(row));
  });
  host::Exponentiate(weights);
  host::Gemm<T>({grad_scores, grad_out, band.OfKeys(kValue).Transposed()});
  host::Vectorized([&] {
    for (int64_t row = 0; row < band.rows; ++row) {
      const T *a = out.Row<T>(row), *b = grad_out.Row<T>(row), *weight = weights.Row<T>(row);
      const T mean = Fold(out.columns, T{0}, [=](int64_t i) { return a[i] * b[i]; }, std::plus());
      for (T& grad : RowOf<T>(grad_scores, row)) grad = *weight++ * (grad - mean);
    }
  });
  RoundTo(query.dtype, weights);
  RoundTo(query.dtype, grad_scores);
  host::Gemm<T>({grad_value.Rows(0, band.keys), weights.Transposed(), grad_out, 1, 1});
  host::Gemm<T>({grad_key.Rows(0, band.keys), grad_scores.Transposed(), query, scale, 1});
  host::Gemm<T>({band.OfQueries(kGradQuery), grad_scores, band.OfKeys(kKey), scale});
}

template <class T>
void RunForward(const KernelCall& call, int64_t block) {
  const auto& data = call.tiling->As<AttentionTiling>();
  const int64_t bands = data.Bands(), heads = data.batch * data.heads;
  const auto attend = [&](int64_t head, int64_t band) {
    Attend(Band<T>(call, head / data.heads, head % data.heads, band),
           {host::WorkspaceOf<T>(call, block)});
  };
  // Later causal bands cost more, so a head's bands come from its two ends in turn.
  for (const int64_t unit : host::ShareOf(heads * bands, call, block)) {
    const int64_t turn = unit % bands;
    attend(unit / bands, turn % 2 == 0 ? turn / 2 : bands - 1 - turn / 2);
  }
}

template <class T>
void RunBackward(const KernelCall& call, int64_t block) {
  const auto& data = call.tiling->As<AttentionTiling>();
  const int64_t group = data.heads / data.key_heads;
  Arena<T> arena = {host::WorkspaceOf<T>(call, block)};
  const Matrix grad_key = arena.Take(data.keys, data.width);
  const Matrix grad_value = arena.Take(data.keys, data.width);
  for (const int64_t unit : host::ShareOf(data.batch * data.key_heads, call, block)) {
    const int64_t sample = unit / data.key_heads, key_head = unit % data.key_heads;
    std::fill(grad_key.Row<T>(0), arena.next, 0);
    for (int64_t head = key_head * group; head < (key_head + 1) * group; ++head) {
      for (int64_t band = 0; band < data.Bands(); ++band) {
        Differentiate<T>({call, sample, head, band}, data.scale, grad_key, grad_value, arena);
      }
    }
    host::Copy(HeadOf(call, kGradKey, sample, key_head, data.keys, data.width), grad_key);
    host::Copy(HeadOf(call, kGradValue, sample, key_head, data.keys, data.width), grad_value);
  }
}

OPWRIGHT_AT_LOAD(host::ForEachFloatType([]<class T>(DataType dtype, T) {
  host::RegisterKernel<RunForward<T>>("Attention", dtype);
  host::RegisterKernel<RunBackward<T>>("AttentionBackward", dtype);
}));

}  // namespace
}  // namespace opwright::ops

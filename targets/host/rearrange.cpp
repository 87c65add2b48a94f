#include "targets/host/rearrange.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <type_traits>
#include <utility>

#include "targets/host/isa.h"

namespace opwright::host {

// to[row][column] = from[column][row], for at least 16 bytes of rows and a vector of columns.
using TransposeLoop = void(std::byte* to, int64_t to_row_bytes, const std::byte* from,
                           int64_t from_column_bytes, int64_t rows, int64_t columns);

// to[i] = from[i * step], for more than a vector of elements.
using GatherLoop = void(std::byte* to, const std::byte* from, int64_t count);
constexpr int kLongestStep = 7;

// By the logarithm of the element's size, and then for a gather by its step, from 2.
extern "C" TransposeLoop* const opwright_transposes[4][kIsaCount];
extern "C" GatherLoop* const opwright_gathers[4][kIsaCount][kLongestStep - 1];

namespace {

template <int kValue>
using Constant = std::integral_constant<int, kValue>;

// Calls visit(Constant<n>) with the largest power of two, up to 16, that fits in `bytes`.
template <class Visit>
void WithWidestMove(int64_t bytes, Visit visit) {
  if (bytes >= 16) return visit(Constant<16>());
  if (bytes >= 8) return visit(Constant<8>());
  if (bytes >= 4) return visit(Constant<4>());
  if (bytes >= 2) return visit(Constant<2>());
  visit(Constant<1>());
}

// Covers `bytes` with moves of kMove bytes, the last overlapping the one before.
template <int kMove, class Move>
void Cover(int64_t bytes, Move move) {
  move(0);
  if constexpr (kMove == 16) {
    for (int64_t at = kMove; at < bytes - kMove; at += kMove) move(at);
  }
  move(bytes - kMove);
}

template <class Word>
class Rearranger {
 public:
  static void Run(Grid to, Grid from, int64_t rows, int64_t columns) {
    if (to.column_stride != 1) {
      if (to.row_stride == 1 && rows * kSize >= 16)
        return Run(Transposed(to), Transposed(from), columns, rows);
      if (from.column_stride == 1 && columns >= kScatterRun)
        return Scatter(to, from, rows, columns);
      return CopyElements(to, from, rows, columns);
    }
    if (from.row_stride == 0 && to.row_stride == columns && rows > 1) {
      return RepeatRow(to, from, rows, columns);
    }
    if (from.column_stride == 0) return SpreadRows(to, from, rows, columns);
    if (from.column_stride == 1) return CopyRows(to, from, rows, columns);
    if (from.row_stride == 1 && rows * kSize >= 16 && columns * kSize >= 16) {
      return opwright_transposes[kLogSize][WidestIsaWithin(columns)](
          to.data, to.row_stride * kSize, from.data, from.column_stride * kSize, rows, columns);
    }
    if (from.column_stride > kLongestStep || columns * kSize <= 16)
      return CopyElements(to, from, rows, columns);
    GatherLoop* gather =
        opwright_gathers[kLogSize][WidestIsaWithin(columns - 1)][from.column_stride - 2];
    for (int64_t row = 0; row < rows; ++row) gather(Row(to, row), Row(from, row), columns);
  }

 private:
  static constexpr int64_t kSize = sizeof(Word);
  static constexpr int kLogSize = std::countr_zero(sizeof(Word));
  static constexpr int kScatterRun = 8;
  // Tensors may alias any type and, over a foreign buffer, lack alignment.
  using Element [[gnu::may_alias, gnu::aligned(1)]] = Word;

  static int WidestIsaWithin(int64_t elements) {
    int isa = ActiveIsa();
    while (VectorBytes(static_cast<Isa>(isa)) > elements * kSize) --isa;
    return isa;
  }

  static Grid Transposed(Grid grid) { return {grid.data, grid.column_stride, grid.row_stride}; }

  static std::byte* Row(Grid grid, int64_t row) {
    return grid.data + row * grid.row_stride * kSize;
  }

  static void RepeatRow(Grid to, Grid from, int64_t rows, int64_t columns) {
    Run(to, from, 1, columns);
    const int64_t total = rows * columns * kSize;
    for (int64_t done = columns * kSize; done < total; done *= 2) {
      std::memcpy(to.data + done, to.data, std::min(done, total - done));
    }
  }

  static void SpreadRows(Grid to, Grid from, int64_t rows, int64_t columns) {
    using Vector [[gnu::vector_size(16)]] = Word;
    WithWidestMove(columns * kSize, [=](auto move) {
      for (int64_t row = 0; row < rows; ++row) {
        const Vector spread = Vector{} + *reinterpret_cast<const Element*>(Row(from, row));
        std::byte* target = Row(to, row);
        Cover<move>(columns * kSize, [&](int64_t at) { std::memcpy(target + at, &spread, move); });
      }
    });
  }

  static void CopyRows(Grid to, Grid from, int64_t rows, int64_t columns) {
    WithWidestMove(columns * kSize, [=](auto move) {
      for (int64_t row = 0; row < rows; ++row) {
        std::byte* target = Row(to, row);
        const std::byte* source = Row(from, row);
        Cover<move>(columns * kSize,
                    [&](int64_t at) { std::memcpy(target + at, source + at, move); });
      }
    });
  }

  // A store for each element, since the gaps may be another thread's, but a load for each word.
  static void Scatter(Grid to, Grid from, int64_t rows, int64_t columns) {
    const int64_t step = to.column_stride;
    for (int64_t row = 0; row < rows; ++row) {
      Element* target = reinterpret_cast<Element*>(Row(to, row));
      const std::byte* source = Row(from, row);
      int64_t left = columns;
      for (; left >= kScatterRun; left -= kScatterRun) {
#pragma GCC unroll 8
        for (int words = 0; words < kScatterRun * kSize / 8; ++words, source += 8) {
          uint64_t word;
          std::memcpy(&word, source, 8);
#pragma GCC unroll 8
          for (int bit = 0; bit < 64; bit += 8 * kSize, target += step) *target = word >> bit;
        }
      }
      for (; left > 0; --left, source += kSize, target += step) std::memcpy(target, source, kSize);
    }
  }

  static void CopyElements(Grid to, Grid from, int64_t rows, int64_t columns) {
    if (columns < 8 && rows > columns) {  // The long loop goes inside.
      std::swap(rows, columns);
      to = Transposed(to), from = Transposed(from);
    }
    for (int64_t row = 0; row < rows; ++row) {
      Element* target = reinterpret_cast<Element*>(Row(to, row));
      const Element* source = reinterpret_cast<const Element*>(Row(from, row));
#pragma GCC unroll 4
      for (int64_t column = 0; column < columns; ++column) {
        target[column * to.column_stride] = source[column * from.column_stride];
      }
    }
  }
};

}  // namespace

void Rearrange(Grid to, Grid from, int64_t rows, int64_t columns, int element_bytes) {
  switch (element_bytes) {
    case 1:
      return Rearranger<uint8_t>::Run(to, from, rows, columns);
    case 2:
      return Rearranger<uint16_t>::Run(to, from, rows, columns);
    case 4:
      return Rearranger<uint32_t>::Run(to, from, rows, columns);
    default:
      return Rearranger<uint64_t>::Run(to, from, rows, columns);
  }
}

}  // namespace opwright::host

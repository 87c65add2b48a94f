// Tensor descriptions for tests of host logic.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include "metadef/op_def.h"

namespace opwright::testing {

using Sizes = std::vector<int64_t>;

inline int64_t Product(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

inline Sizes ContiguousStrides(const Sizes& sizes) {
  Sizes strides(sizes.size());
  std::exclusive_scan(sizes.rbegin(), sizes.rend(), strides.rbegin(), int64_t{1},
                      std::multiplies());
  return strides;
}

struct Tensor {
  Sizes sizes;
  metadef::DataType dtype = metadef::DataType::kFloat32;
  Sizes strides = ContiguousStrides(sizes);
  int alignment = 64;

  metadef::TensorDesc Desc() const {
    return {
        dtype, {sizes.data(), static_cast<int>(sizes.size())}, strides.data(), false, alignment};
  }

  // Of the element that broadcasting pairs with the flat `index` into a tensor of `shape`.
  int64_t OffsetAt(const Sizes& shape, int64_t index) const {
    int64_t offset = 0;
    for (size_t back = 1; back <= sizes.size(); ++back) {
      const int64_t extent = shape[shape.size() - back];
      if (sizes[sizes.size() - back] != 1) offset += index % extent * strides[sizes.size() - back];
      index /= extent;
    }
    return offset;
  }
};

inline constexpr metadef::Platform kPlatform = {"test", 4, 1, 32, 256 << 10, 64 << 10};

struct Tiled {
  metadef::Status status = metadef::Status::Ok();
  metadef::Tiling tiling;
  metadef::TilingTemplates::Choice choice;

  std::string_view name() const { return choice.chosen->name; }
};

// The last of `tensors` is the output.
inline Tiled TileOp(const char* op, const std::vector<Tensor>& tensors,
                    const metadef::Platform& platform = kPlatform,
                    [[maybe_unused]] bool pcie = false) {
  std::vector<metadef::TensorDesc> descs;
  for (const Tensor& tensor : tensors) descs.push_back(tensor.Desc());
  metadef::TilingContext context(platform, descs, descs.size() - 1, tensors.back().dtype);
#if METADEF_VERSION_NUM >= 90200000
  context.SetPcieThroughFlag(pcie);
#endif
  Tiled tiled;
  tiled.status = metadef::FindOp(op)->templates().Select(context, tiled.tiling, tiled.choice);
  return tiled;
}

class Random {
 public:
  int64_t Between(int64_t low, int64_t high) { return low + engine_() % (high - low + 1); }
  bool OneIn(int64_t chances) { return Between(1, chances) == 1; }

  metadef::Platform Platform() {
    return {.architecture = "test",
            .core_count = static_cast<int>(Between(1, OneIn(4) ? 140 : 6)),
            .threads_per_core = static_cast<int>(OneIn(2) ? Between(2, 256) : 1),
            .vector_bytes = 1 << Between(2, 7),
            .local_memory_bytes = Between(8 << 10, 200 << 10),
            .min_block_bytes = Between(1, 4000)};
  }

  // In any order of axes, with gaps.
  Tensor Strided(const Sizes& sizes, metadef::DataType dtype) {
    Tensor tensor = {sizes, dtype};
    std::vector<size_t> order(sizes.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (OneIn(3)) std::shuffle(order.begin(), order.end(), engine_);
    int64_t stride = 1;
    for (const size_t axis : order) {
      tensor.strides[axis] = stride *= OneIn(6) ? 2 : 1;
      stride *= sizes[axis];
    }
    return tensor;
  }

 private:
  std::mt19937_64 engine_{20270102};
};

}  // namespace opwright::testing

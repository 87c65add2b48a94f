// The types that an operator's C++ signature can hold.
#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/IListRef.h>
#include <ATen/core/List.h>
#include <ATen/core/Reduction.h>
#include <ATen/core/Tensor.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

namespace at {
struct TensorIteratorBase;
}  // namespace at

namespace opwright {

// What an operator with these N outputs returns: a tensor, or a tuple of them.
template <size_t N, class Tensors>
auto AsResult(Tensors&& outputs) {
  if constexpr (N == 1) {
    return at::Tensor(std::move(outputs[0]));
  } else {
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return std::make_tuple(std::move(outputs[I])...);
    }(std::make_index_sequence<N>());
  }
}

}  // namespace opwright

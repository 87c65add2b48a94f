#pragma once

#include <algorithm>
#include <initializer_list>
#include <stdexcept>
#include <type_traits>

namespace opwright::metadef {

// A vector that lives on the stack and touches only the elements in use, for code that runs on
// every op call.
template <class T, int kCapacity>
class InlineVector {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  InlineVector() {}
  InlineVector(std::initializer_list<T> values) {
    for (const T& value : values) push_back(value);
  }
  InlineVector(const InlineVector& other) { *this = other; }
  InlineVector& operator=(const InlineVector& other) {
    size_ = other.size_;
    for (int i = 0; i < size_; ++i) items_[i] = other.items_[i];
    return *this;
  }

  void push_back(const T& value) { grow() = value; }
  // Appends an element without initializing it.
  T& grow() {
    if (size_ == kCapacity) throw std::length_error("InlineVector is full");
    return items_[size_++];
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](int index) { return items_[index]; }
  const T& operator[](int index) const { return items_[index]; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }

 private:
  int size_ = 0;
  union {  // In a union, so that no element is constructed up front.
    T items_[kCapacity];
  };
};

}  // namespace opwright::metadef

// Non-owning views of arrays in host or device memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <ranges>
#include <span>
#include <string>

#include "samebits/dtype.hpp"
#include "samebits/error.hpp"

namespace samebits {

inline constexpr int max_rank = 16;

// A shape, or strides: up to max_rank numbers.
class extents {
 public:
  extents() = default;
  extents(std::initializer_list<std::int64_t> values) : extents(std::span{values.begin(), values.size()}) {}
  extents(std::span<const std::int64_t> values) {
    for (const std::int64_t value : values) push_back(value);
  }

  void push_back(std::int64_t value) {
    if (size_ == max_rank)
      throw value_error("an array may have at most " + std::to_string(max_rank) + " axes");
    values_[size_++] = value;
  }

  int size() const { return size_; }
  std::int64_t operator[](int axis) const { return values_[axis]; }
  std::int64_t& operator[](int axis) { return values_[axis]; }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return values_.data() + size_; }
  bool operator==(const extents&) const = default;

 private:
  std::array<std::int64_t, max_rank> values_{};
  int size_ = 0;
};

namespace detail {

template <class Void>
class basic_view {
  template <class T>
  static constexpr bool can_view = element<std::remove_cv_t<T>>&& std::is_convertible_v<T*, Void*>;

 public:
  // Strides count bytes and may be negative or zero. `data` needs no alignment.
  basic_view(Void* data, dtype type, const extents& shape, const extents& byte_strides)
      : data_(data), type_(type), shape_(shape), strides_(byte_strides) {
    if (shape.size() != byte_strides.size()) throw value_error("an array needs one stride for each axis");
    for (const std::int64_t extent : shape) {
      if (extent < 0) throw value_error("an array has the negative length " + std::to_string(extent));
      if (__builtin_mul_overflow(size_, extent, &size_)) throw value_error("an array has over 2^63 elements");
    }
  }

  // Row-major and dense.
  basic_view(Void* data, dtype type, const extents& shape)
      : basic_view(data, type, shape, dense_strides(shape, size_of(type))) {}

  template <class T>
  requires can_view<T> basic_view(T* data, const extents& shape) : basic_view(data, dtype_of<T>, shape) {}

  template <class T, std::integral Length>
  requires can_view<T> basic_view(T* data, Length length)
      : basic_view(data, dtype_of<T>, {static_cast<std::int64_t>(length)}) {}

  // From a std::vector, std::array, std::span or the like.
  template <std::ranges::contiguous_range Range>
  requires can_view<std::remove_reference_t<std::ranges::range_reference_t<Range>>> basic_view(Range&& range)
      : basic_view(std::ranges::data(range), std::ranges::size(range)) {}

  // An output of one element, with no axes. An input is refused, since v.data() would stand for v[0] alone.
  template <class T>
  requires can_view<std::remove_pointer_t<T>> && std::is_pointer_v<T> basic_view(const T& element)
      : basic_view(element, dtype_of<std::remove_pointer_t<T>>, extents{}) {
    static_assert(!std::is_const_v<Void>,
                  "samebits: a pointer to an input needs a length: {pointer, length}");
  }

  template <class Other>
  requires(std::is_const_v<Void> && !std::is_const_v<Other>) basic_view(const basic_view<Other>& other)
      : basic_view(other.data(), other.type(), other.shape(), other.strides()) {}

  Void* data() const { return data_; }
  dtype type() const { return type_; }
  int rank() const { return shape_.size(); }
  const extents& shape() const { return shape_; }
  const extents& strides() const { return strides_; }
  std::int64_t size() const { return size_; }

 private:
  static extents dense_strides(const extents& shape, std::uint64_t step) {
    extents strides = shape;
    for (int axis = shape.size() - 1; axis >= 0; --axis) {
      strides[axis] = static_cast<std::int64_t>(step);
      step *= static_cast<std::uint64_t>(shape[axis]);
    }
    return strides;
  }

  Void* data_;
  dtype type_;
  extents shape_;
  extents strides_;
  std::int64_t size_ = 1;
};

}  // namespace detail

using array_view = detail::basic_view<const void>;
using mutable_array_view = detail::basic_view<void>;

}  // namespace samebits

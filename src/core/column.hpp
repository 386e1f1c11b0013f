// One input of a job, as the back ends see it.
#pragma once

#include <cstddef>

#include "core/element_bits.hpp"

namespace samebits::detail {

// A job's elements form a block of outer x length x inner, and are reduced along the middle.
struct job_shape {
  int64_t outer = 1;
  int64_t length = 0;
  int64_t inner = 1;

  SAMEBITS_INLINE int64_t elements() const { return outer * length * inner; }
  SAMEBITS_INLINE bool is_line() const { return outer == 1 && inner == 1; }
};

struct element_place {
  int64_t outer;
  int64_t along;
  int64_t inner;
};

struct quotient_and_remainder {
  int64_t quotient;
  int64_t remainder;
};

// 32-bit division is several times faster, on GPUs above all.
SAMEBITS_INLINE quotient_and_remainder divide(int64_t dividend, int64_t divisor) {
  const int64_t quotient = (dividend | divisor) >> 32 == 0
                               ? static_cast<uint32_t>(dividend) / static_cast<uint32_t>(divisor)
                               : dividend / divisor;
  return {quotient, dividend - quotient * divisor};
}

// Elements are numbered in row-major order.
SAMEBITS_INLINE element_place place_of(const job_shape& shape, int64_t element) {
  const auto [slice, inner] =
      shape.inner == 1 ? quotient_and_remainder{element, 0} : divide(element, shape.inner);
  const auto [outer, along] =
      shape.outer == 1 ? quotient_and_remainder{0, slice} : divide(slice, shape.length);
  return {outer, along, inner};
}

// After neighbouring axes that step evenly have been merged.
inline constexpr int max_column_axes = 8;

struct column {
  const std::byte* data = nullptr;
  dtype type = dtype::float64;
  bool present = false;
  // Every element lies on a multiple of its size.
  bool aligned = true;
  // Outer, length and inner are one axis each, so `steps` says everything.
  bool simple = true;
  // Element number e lies at data + e * size_of(type), aligned.
  bool dense = false;
  // Where the axes of outer, length and inner end in `extents` and `strides`.
  std::uint8_t ends[3] = {};
  // In bytes, for outer, length and inner.
  int64_t steps[3] = {};
  int64_t extents[max_column_axes] = {};
  int64_t strides[max_column_axes] = {};

  template <class T>
  SAMEBITS_INLINE const T* as() const {
    return reinterpret_cast<const T*>(data);
  }

  SAMEBITS_INLINE const std::byte* address(const element_place& place) const {
    return simple ? simple_address(place) : data + scattered_offset(place);
  }

  SAMEBITS_INLINE const std::byte* simple_address(const element_place& place) const {
    return data + place.outer * steps[0] + place.along * steps[1] + place.inner * steps[2];
  }

 private:
  // One loop, since every kernel has a copy of this to compile.
  SAMEBITS_NOINLINE int64_t scattered_offset(element_place place) const {
    int64_t offset = 0;
    int64_t number = place.inner;
    SAMEBITS_NO_UNROLL
    for (int axis = ends[2] - 1; axis >= 0; --axis) {
      if (axis + 1 == ends[1]) number = place.along;
      if (axis + 1 == ends[0]) number = place.outer;
      const auto [rest, coordinate] = divide(number, extents[axis]);
      offset += coordinate * strides[axis];
      number = rest;
    }
    return offset;
  }
};

SAMEBITS_INLINE uint64_t load_at(const column& from, const element_place& place) {
  return load_bits(from.address(place), from.type, from.aligned);
}

}  // namespace samebits::detail

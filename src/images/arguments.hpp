// From a front end's arrays to the checked pointers that a task holds.
#pragma once

#include <numeric>

#include "api/call.hpp"
#include "api/checks.hpp"
#include "api/columns.hpp"

namespace samebits::detail {

template <class Visit>
void with_float_type(dtype type, const Visit& visit) {
  if (type == dtype::float16) return visit(float16{});
  if (type == dtype::bfloat16) return visit(bfloat16{});
  if (type == dtype::float32) return visit(float{});
  if (type == dtype::float64) return visit(double{});
  throw type_error("images must hold floats, not " + text_of(type));
}

inline void require_32_bits(int64_t count, const char* what) {
  if (count >= INT32_MAX) throw value_error(std::string(what) + " must number fewer than 2^31 - 1");
}

template <class T>
T* typed(const call& running, const array_view& array, const char* name) {
  running.admit(array, name);
  if (array.type() != dtype_of<T>)
    throw type_error(std::string(name) + " is " + text_of(array.type()) + ", not " + text_of(dtype_of<T>));
  if (!line_of(array).aligned) throw value_error(std::string(name) + " must be aligned");
  return static_cast<T*>(const_cast<void*>(array.data()));
}

template <class T>
T* dense(const call& running, const array_view& array, const char* name, const extents& shape,
         std::uintptr_t alignment = 1) {
  require_shape(array, name, shape);
  if (array.size() > 0 &&
      (!line_of(array).dense || reinterpret_cast<std::uintptr_t>(array.data()) % alignment != 0))
    throw value_error(std::string(name) + " must be dense and aligned");
  return typed<T>(running, array, name);
}

// The product of the lengths from axis `first` up to, and without, `end`.
inline int64_t count_over(const extents& shape, int first, int end) {
  return std::accumulate(shape.begin() + first, shape.begin() + end, int64_t{1}, std::multiplies());
}

}  // namespace samebits::detail

// The operations that combine the elements of a bin.
#pragma once

namespace samebits {

enum class reduction : unsigned char {
  sum,
  mean,
  count,
  min,
  max,
  argmin,
  argmax,
  bit_and,
  bit_or,
  bit_xor,
  var,
  std,
  norm,
};

}  // namespace samebits

// block_bins.hpp needs the names alone, also as C++17 and under NVRTC.
#if __cplusplus >= 202002L && !defined(__CUDACC_RTC__)

#include <string_view>

#include "samebits/detail/reductions.hpp"

namespace samebits {

// Python's name for the operation.
constexpr std::string_view name_of(reduction reduce) {
  return detail::reduction_specs[static_cast<int>(reduce)].name;
}

// The usual type of the result. Calls that take an output use its type instead.
constexpr dtype result_type(reduction reduce, dtype values) {
  return detail::reduction_specs[static_cast<int>(reduce)].result_type(values);
}

// The same with weights, and for `dot` with reduction::sum.
constexpr dtype result_type(reduction reduce, dtype values, dtype weights) {
  return result_type(reduce, detail::type_of_products(values, weights));
}

}  // namespace samebits

#endif

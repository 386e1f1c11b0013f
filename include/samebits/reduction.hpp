// The operations that combine the elements of a bin.
#pragma once

#include <string_view>

#include "samebits/dtype.hpp"

namespace samebits {

enum class reduction : std::uint8_t { sum, mean, count, min, max, argmin, argmax, bit_and, bit_or, bit_xor };

// Python's name for the operation.
constexpr std::string_view name_of(reduction reduce) {
  constexpr std::string_view names[] = {"sum",    "mean",   "count", "min", "max",
                                        "argmin", "argmax", "and",   "or",  "xor"};
  return names[static_cast<int>(reduce)];
}

// The usual type of the result. Calls that take an output use its type instead.
constexpr dtype result_type(reduction reduce, dtype values) {
  switch (reduce) {
    case reduction::sum:
      if (detail::is_float(values)) return values;
      return detail::is_unsigned_integer(values) ? dtype::uint64 : dtype::int64;
    case reduction::mean:
      return detail::is_float(values) ? values : dtype::float64;
    case reduction::count:
    case reduction::argmin:
    case reduction::argmax:
      return dtype::int64;
    default:
      return values;
  }
}

}  // namespace samebits

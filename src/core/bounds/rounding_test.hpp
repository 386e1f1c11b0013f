// Ziv's rounding test. Rounding keeps order, so if both ends of an interval round alike, so does every number
// between them. The result is then *settled*, and otherwise *open*.
#pragma once

#include "core/element_bits.hpp"
#include "core/nearest_float.hpp"

namespace samebits::detail {

// Ends that are equal pass even if they are zeros of two signs. The upper end then has the right one.
template <class Out, class Real>
SAMEBITS_INLINE bool round_alike(Real lower, Real upper) {
  return (lower == upper) | (nearest_bits<Out>(lower) == nearest_bits<Out>(upper));
}

// The same for a float type that is known only at run time, and ends that are not NaN. It gives the result.
SAMEBITS_INLINE bool round_alike(double lower, double upper, dtype type, uint64_t& bits) {
  bits = nearest_of_type(upper, type);
  return lower == upper || nearest_of_type(lower, type) == bits;
}

}  // namespace samebits::detail

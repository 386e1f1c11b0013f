// fixed<T, Exponent>: a float sum in 8 bytes, for when exact<T> is too large. Each term is rounded to a whole
// number of units of 2^Exponent, ties to even, and those are added exactly by one integer atomic. The result
// has the same bits for every order of the additions, on host and device, and under any compiler flag.
// cell.hpp lists the calls.
#pragma once

#include "samebits/cell.hpp"
#include "samebits/detail/fixed_word.hpp"

namespace samebits {

// Each term and the final total must be smaller in size than 2^53 units, and the total on the way smaller
// than 2^62 units. Otherwise the cell has overflowed(), and its value() is NaN.
template <class T, int Exponent>
using fixed = basic_cell<detail::cells::fixed_kind<T, Exponent>>;

}  // namespace samebits

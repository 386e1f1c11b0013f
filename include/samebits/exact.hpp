// exact<T>: a float sum that any number of threads add to, and that is rounded once, when it is read. The
// result has the same bits for every order of the additions, on host and device, and under any compiler flag.
// cell.hpp lists the calls.
#pragma once

#include "samebits/cell.hpp"
#include "samebits/detail/exact_words.hpp"

namespace samebits {

// T is the type of the terms. The cell has room for 2^40 of them, of any size.
template <class T>
using exact = basic_cell<detail::cells::exact_kind<T>>;

}  // namespace samebits

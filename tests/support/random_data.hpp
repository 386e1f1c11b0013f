// Values, keys and layouts, of the ordinary kinds and of those that break reductions.
#pragma once

#include <string_view>
#include <vector>

#include "support/dice.hpp"
#include "support/host_array.hpp"

namespace samebits::test {

template <class T>
struct sample {
  std::string_view kind;
  std::vector<T> items;
};

sample<element_bits> random_values(dice& roll, dtype type, int64_t count);

// From 0 to bins - 1, or all 0 if there are no bins.
sample<int64_t> random_keys(dice& roll, int64_t bins, int64_t count);

dtype random_float_type(dice& roll);
// Bool too.
dtype random_integer_type(dice& roll);
dtype random_type(dice& roll);

// `rank` lengths whose product is at most about `size`.
dims random_shape(dice& roll, int rank, int64_t size);

// Shifted, unaligned, transposed, reversed or spaced, and broadcast if allowed.
host_array blank_with_random_layout(dice& roll, dtype type, const dims& shape, bool may_broadcast);

}  // namespace samebits::test

// The radix sort, kept apart because CUB is slow to compile.
#pragma once

#include "cuda/runtime/runtime.hpp"

namespace samebits::detail::cuda {

// Two arrays each of keys and of what goes with them. A sort starts from the first and says which holds the
// result.
struct sort_buffers {
  uint64_t* keys[2];
  uint32_t* order[2];
};

// On the low `bits` bits.
int sort_pairs(const queue& on, const sort_buffers& buffers, int64_t count, int bits);

// In place, and each sum includes its own element.
void running_sums(const queue& on, uint32_t* numbers, int64_t count);

}  // namespace samebits::detail::cuda

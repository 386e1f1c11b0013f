// Radix sorts, kept apart because CUB is slow to compile.
#pragma once

#include "cuda/runtime/runtime.hpp"

namespace samebits::detail::cuda {

// Two arrays each of keys and of what goes with them. A sort starts from the first and says which holds the
// result.
template <class Key>
struct sort_buffers {
  Key* keys[2];
  uint32_t* order[2];
};

// Stable, on the low `bits` bits. `space` is used if it is large enough.
int sort_pairs(const queue& on, const sort_buffers<uint32_t>& buffers, int64_t count, int bits, void* space,
               int64_t space_bytes);
int sort_pairs(const queue& on, const sort_buffers<uint64_t>& buffers, int64_t count, int bits);

// In place, and each sum includes its own element.
void running_sums(const queue& on, uint32_t* numbers, int64_t count);

}  // namespace samebits::detail::cuda

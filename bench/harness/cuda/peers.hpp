// What we are timed against: plain kernels with vector loads, and CUB. Each starts its work on the default
// stream, clearing included. Lengths are multiples of 4, or of 16 for bytes.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "samebits/samebits.hpp"

namespace bench {

using work = std::function<void()>;

// Only reads its one to three arrays.
work read_only(const std::vector<samebits::buffer>& arrays);

work vector_add(const samebits::buffer& a, const samebits::buffer& b, const samebits::buffer& sums);

work cub_sum(const samebits::buffer& values, const samebits::buffer& total);

// `counts` is uint32. Empty past 2^20 bins, where CUB would need tens of gigabytes.
work cub_count(const samebits::buffer& keys, const samebits::buffer& counts);

work atomic_count(const samebits::buffer& keys, const samebits::buffer& counts);

// With `in_shared`, each block adds into bins in shared memory first.
work atomic_scatter(const samebits::buffer& values, const samebits::buffer& keys, const samebits::buffer& out,
                    bool in_shared = false);

// Rows of any width by int64 keys, by name: with single atomics and, where the width allows, vector atomics.
std::map<std::string, work> racy_row_scatters(const samebits::buffer& values, const samebits::buffer& keys,
                                              const samebits::buffer& out);

}  // namespace bench

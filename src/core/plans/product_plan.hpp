// How the CPU is to run a job that multiplies. `segments` encloses each bin's totals in floating point, and
// adds a bin again exactly only if its result stays open.
#pragma once

#include "core/plans/strategy.hpp"

namespace samebits::detail {

enum class product_method : std::uint8_t {
  segments,
  // On the CPU: each thread encloses every bin of a line with keys.
  enclosed_bins,
  // Elements are added to tables of limbs, which can be kept.
  exact_bins,
  // On a GPU: floats are sorted by key range, and their squares added to limbs in shared memory.
  partition,
};

struct cpu_product_plan {
  product_method method = product_method::segments;
  int threads = 1;
  int64_t bins_per_pass = 0;
  // Without keys, the segments of a few bins are cut, so that every thread has work.
  int64_t pieces = 1;
};

// Narrower rows are added a column at a time, and wider ones a tile at a time.
inline constexpr int64_t least_product_row = 4;
inline constexpr int product_tile_columns = 256;
inline constexpr int64_t enclosed_entry_bytes = 64;

}  // namespace samebits::detail

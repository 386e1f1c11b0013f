// How a product_job is to run. `segments` encloses each bin's totals in floating point, and adds a bin again
// exactly only if its result stays open.
#pragma once

#include "core/plans/gpu_plan.hpp"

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

enum class product_loader : std::uint8_t {
  any,
  // Floats of up to 32 bits, with keys and a weight for each slice, in a sum of their own type.
  weighted_slices,
  // Variances of float32, or their roots, as float32. What bounds leave open is read as for `any`.
  spreads,
  // Dense floats of one type, without keys, for one bin.
  line,
};

inline constexpr int product_threads = 256;
inline constexpr int64_t partial_product_bytes = 56;
inline constexpr int64_t weighted_slice_bytes = 8;

struct product_gather_plan {
  product_loader loader = product_loader::any;
  int64_t blocks = 0;
  int threads = product_threads;
  // A thread takes this many neighbouring columns.
  int width = 1;
  short_segments_plan short_segments;
  // Long segments: the first blocks take turns at pieces x outer x tiles of 2^tile_shift columns.
  uint32_t piece_blocks = 0;
  int tile_shift = 0;
  // The pieces of a segment that has several leave their totals in slots, which a second kernel merges.
  uint32_t slots = 0;
  int64_t merge_blocks = 0;
  int merge_shift = 0;
  // Without keys, each piece has this many slices.
  uint32_t piece_slices = 0;
};

struct exact_bins_plan {
  launch_shape launch;
  // Blocks take turns at slices of the bins, which they hold in shared memory. With none they hold nothing.
  int slices = 0;
  int slice_bins = 0;
  int copy_shift = 0;
  int factor_limbs = 0;
  int product_limbs = 0;
};

// Its places in scratch are byte offsets, and 0 if they are not needed.
struct gpu_product_plan {
  product_method method = product_method::segments;
  int64_t scratch_bytes = 0;
  int64_t bins_per_pass = 0;
  grouping_plan grouping;
  product_gather_plan gather;
  exact_bins_plan exact;
  gpu_plan partition;

  int64_t listed_slices = 0;
  int64_t partial_totals = 0;
  // With few bins and no keys, those that stay open are marked, and the whole GPU adds them again.
  int64_t open_bins = 0;
  int64_t tables = 0;
};

}  // namespace samebits::detail

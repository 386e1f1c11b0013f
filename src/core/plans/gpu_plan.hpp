// What the planner knows of a GPU, and how it tells one to run a job.
#pragma once

#include "core/bin_table.hpp"
#include "core/plans/direct_plan.hpp"
#include "core/plans/segments_plan.hpp"
#include "core/plans/strategy.hpp"

namespace samebits::detail {

struct gpu_facts {
  int multiprocessors = 132;
  // The most that one block may ask for. A multiprocessor has this and one block's reserve.
  int shared_bytes = 227 * 1024;
  // Most GPUs outside the data centre run float64 32 to 64 times slower than float32.
  bool fast_float64 = true;
  int64_t cache_bytes = 50 << 20;
  // From sm_90 on, a few blocks can be one cluster.
  bool has_clusters = true;
};

inline constexpr int warp_lanes = 32;
inline constexpr int max_block_threads = 1024;

// Shared memory that a block takes beside its bins: the driver's reserve, and kernels' own small variables.
inline constexpr int driver_shared_bytes = 1024;
inline constexpr int static_shared_bytes = 1024;

inline constexpr int spare_bin_bytes = 128;
// Private bins are followed by a listed axis's grid, if it may have one, and the upper levels of its tree.
inline constexpr int staged_tree_bytes = 4096;

inline constexpr int64_t scratch_alignment = 256;

// Hands out aligned pieces of one allocation. The fault word comes first.
struct scratch_layout {
  int64_t bytes = scratch_alignment;

  int64_t take(int64_t piece) {
    const int64_t offset = bytes;
    bytes += round_up(piece, scratch_alignment);
    return offset;
  }
};

struct one_bin_plan {
  launch_shape launch;
  // For products, a slot for each block.
  int64_t table = 0;
};

// A 24-bit mantissa shifted by at most 15 leaves 14 spare bits in a float64.
inline constexpr int exponent_classes = 16;
inline constexpr int64_t exact_adds_per_class = 1 << 14;

struct private_plan {
  launch_shape launch;
  // Blocks take turns at slices of the bins, so each slice reads the whole input.
  int slices = 1;
  // The device may cut more, for values that span many limbs.
  int most_slices = 1;
  int slice_bins = 1;
  int copy_shift = 0;
  int window_limbs = 0;
  // For products: how many of those limbs hold the sum of the factors.
  int factor_limbs = 0;
  int64_t table = 0;
};

inline constexpr int elements_per_split_thread = 16;
inline constexpr int max_parts = 4096;

// A thread holds its elements in registers, so wide values allow fewer threads.
constexpr int most_split_threads(int value_bytes) { return value_bytes == 8 ? 768 : 1024; }

// A share of a part that is too large for one block.
struct part_chunk {
  int part;
  int number;
  int count;
  int slot;
};

// What the kernels of a partition tell each other. It starts zeroed.
struct partition_state {
  uint64_t part_sizes[max_parts];
  // The tiles that hold a part: one past the last, and the first inverted. Sorted keys keep each to a few.
  uint32_t tile_ends[max_parts];
  uint32_t first_tiles_inverted[max_parts];
  // The positions of the last bits of the least and the greatest value that is finite and not zero.
  uint32_t least_position_inverted;
  uint32_t greatest_position;
  uint32_t has_specials;
  uint32_t next_item;
  int chunk_count;
  int slot_count;
  // A sample has left the job to the direct strategy, so there is nothing to split.
  uint32_t is_added_directly;
};

struct partition_plan {
  launch_shape split;
  launch_shape fill;
  // A part is 2^part_shift neighbouring bins.
  int part_shift = 0;
  int64_t tiles = 0;
  // A part of at least `cut_from` elements is cut into chunks, which merge in one of the slots.
  int64_t cut_from = 0;
  int64_t chunk_elements = 0;
  int slots = 0;
  int64_t slot_bytes = 0;

  int64_t state = 0;
  int64_t chunks = 0;
  int64_t slot_parts = 0;
  int64_t slot_tables = 0;
  int64_t offsets = 0;
  int64_t keys = 0;
  int64_t values = 0;

  SAMEBITS_INLINE int tile() const { return split.threads * elements_per_split_thread; }
};

inline constexpr int chain_threads = 512;
// An element's place in its line, plus one. Zero ends a chain.
using chain_link = std::uint16_t;

struct chains_plan {
  launch_shape launch;
  // Each line has a block for each slice of its bins.
  fast_divisor slices;
  uint32_t slice_bins = 0;
  // Indices are checked first, so that a bad one leaves every line unwritten.
  bool checks_first = false;
};

// Only the part that `method` names is set, and any that stands by it. Its places in scratch are byte
// offsets.
struct gpu_plan {
  strategy method = strategy::single_block;
  bool use_float64 = true;
  // Private bins and partitions take more bins than this in several passes over the input.
  int64_t bins_per_pass = 0;
  int64_t scratch_bytes = 0;
  // Only for private bins, in one pass.
  bool keeps_scratch = false;
  // If not zero, bins of products that stay open are marked here, and private bins then add them again.
  int64_t open_bins = 0;

  launch_shape single_block;
  one_bin_plan one_bin;
  private_plan private_bins;
  partition_plan partition;
  segments_plan segments;
  direct_plan direct;
  chains_plan chains;
};

}  // namespace samebits::detail

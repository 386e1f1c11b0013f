// How a GPU is to group slices by key, and gather each bin's.
#pragma once

#include <cstddef>

#include "core/fast_divisor.hpp"
#include "core/plans/launch_shape.hpp"

namespace samebits::detail {

// One block keeps its slices' keys in registers, and stages them in 16 bits.
inline constexpr int most_one_block_slices = 8192;
inline constexpr int most_one_block_keys = UINT16_MAX;

struct grouping_plan {
  int64_t blocks = 1;
  bool is_cluster = false;
  // If not zero, one block groups everything in this much shared memory.
  int one_block_bytes = 0;
  // A longer segment is gathered by blocks, in pieces of at most `piece_slices`.
  uint32_t short_limit = 0;
  uint32_t piece_slices = 1;
  uint32_t most_pieces = 0;
  uint32_t most_slots = 0;
  // Blocks group their own ranges of keys, unless one has more slices than this.
  uint32_t most_range_slices = 0;

  int64_t summary = 0;
  int64_t keys = 0;
  int64_t starts = 0;
  int64_t order = 0;
  int64_t pieces = 0;
  // These are in scratch even if the groups are to last.
  int64_t tickets = 0;
  int64_t range_sizes = 0;
  int64_t runs = 0;
  int64_t votes = 0;
};

struct lasting_groups_plan {
  grouping_plan grouping;
  int64_t lasting_bytes = 0;
  int64_t scratch_bytes = 0;
};

inline constexpr int gather_threads = 256;
inline constexpr int vector_bytes = 16;
inline constexpr int64_t partial_total_bytes = 32;

// What a thread loads at once: neighbouring columns, neighbouring elements of one bin, or a single element.
enum class row_loader : std::uint8_t { single, across, along };

constexpr int columns_across(bool is_fold, int bytes) { return is_fold ? 4 : vector_bytes / bytes; }

// Where an entry lies, when the length is made of up to three axes.
struct entry_steps {
  static constexpr int most_outer_axes = 2;

  int64_t step = 0;
  int outer_axes = 0;
  // Each time that an axis starts again, the address jumps.
  fast_divisor extents[most_outer_axes];
  int64_t jumps[most_outer_axes] = {};

  SAMEBITS_INLINE int64_t offset(uint32_t entry) const {
    int64_t bytes = entry * step;
    if (outer_axes == 0) return bytes;
    const uint32_t turns = extents[0].quotient(entry);
    return bytes + turns * jumps[0] + extents[1].quotient(turns) * jumps[1];
  }
};

// For the loader that goes along: runs of neighbouring elements, and the bytes that the whole array spans.
struct element_runs {
  fast_divisor vectors;
  uint32_t length = 0;
  const std::byte* lowest = nullptr;
  const std::byte* end = nullptr;
};

// An item is outer x runs of keys x columns of a loader's width, and has 2^lane_shift lanes.
struct short_segments_plan {
  uint32_t items = 0;
  fast_divisor key_runs;
  fast_divisor columns;
  uint32_t keys_per_thread = 1;
  int lane_shift = 0;
  // Without keys, those of every segment.
  uint32_t entries = 0;
  // If not zero, a thread stores this many bytes of the pattern for a key without slices.
  int empty_bytes = 0;
  uint64_t empty_pattern = 0;

  int64_t blocks(int64_t threads) const { return divide_up(int64_t{items} << lane_shift, threads); }
};

struct gather_plan {
  launch_shape launch;
  row_loader loader = row_loader::single;
  int width = 1;
  entry_steps steps;
  element_runs runs;
  uint32_t entries = 0;
  bool stores_vectors = false;
  bool reads_results = false;
  bool has_plain_rows = false;
  short_segments_plan short_segments;

  // Long segments: the first blocks take turns at pieces x outer x tiles of 2^tile_shift such columns.
  uint32_t piece_blocks = 0;
  fast_divisor outers;
  fast_divisor tiles;
  int tile_shift = 0;
  // Without keys, every piece has a slot and this many entries.
  uint32_t slots = 0;
  uint32_t piece_entries = 0;
};

struct segments_plan {
  grouping_plan grouping;
  gather_plan gather;

  // Scratch is cleared up to the partial totals.
  int64_t arrivals = 0;
  int64_t partial_totals = 0;
  int64_t gathered = 0;
};

}  // namespace samebits::detail

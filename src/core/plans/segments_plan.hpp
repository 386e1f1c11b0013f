// How a GPU is to group slices by key, and gather each bin's.
#pragma once

#include <cstddef>

#include "core/fast_divisor.hpp"
#include "core/plans/launch_shape.hpp"

namespace samebits::detail {

inline constexpr int most_tile_slices = 4096;
inline constexpr int most_cluster_blocks = 16;
// Each range has a thread, and so have the slices that are left out.
inline constexpr int most_ranges = 1023;
inline constexpr int most_range_keys = 8192;
inline constexpr int grouping_shared_bytes = 40 * 1024;

struct grouping_plan {
  // If it has shared memory, this cluster is tried first. Each block counts in a table of all the keys.
  launch_shape tables;

  int64_t blocks = 1;
  int threads = 1024;
  bool is_cluster = false;
  uint32_t tile_slices = 1;
  uint32_t tiles = 0;
  // Blocks group whole ranges of keys, unless there are none or one has too many slices.
  uint32_t ranges = 0;
  fast_divisor range_keys;
  uint32_t most_range_slices = 0;
  // This many of a range's slices are put in order in shared memory.
  uint32_t staged_slices = 0;

  // A longer segment is gathered by blocks, in pieces of at most `piece_slices`.
  uint32_t short_limit = 0;
  uint32_t piece_slices = 1;
  uint32_t most_pieces = 0;
  uint32_t most_slots = 0;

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

  int shared_bytes() const {
    return grouping_shared_bytes + static_cast<int>(staged_slices * sizeof(uint32_t));
  }
};

struct lasting_groups_plan {
  grouping_plan grouping;
  int64_t lasting_bytes = 0;
  int64_t scratch_bytes = 0;
};

inline constexpr int gather_threads = 256;
inline constexpr int vector_bytes = 16;
inline constexpr int64_t weighted_slice_bytes = 8;
inline constexpr int weighted_row_width = 4;

// The most that a thread's total and its count take.
SAMEBITS_INLINE constexpr int64_t partial_total_bytes(bool multiplies) { return multiplies ? 56 : 32; }

// What a thread loads at once.
enum class row_loader : std::uint8_t {
  // One element of any type.
  single,
  // Neighbouring columns.
  across,
  // Neighbouring elements of one bin.
  along,
  // Neighbouring columns of plain rows that have a weight each.
  weighted_rows,
  // Neighbouring columns of plain rows, which are then added without float64.
  float32_rows,
};

// The blocks that a multiprocessor has registers for.
constexpr int gather_blocks(int width) { return width > 4 ? 3 : 4; }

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
  // All of a warp's items have the same run of several keys, so each lane looks at one key.
  bool warps_share_runs = false;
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
  // cuda/segments/plain_rows.cuh is tried first.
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
  int64_t listed = 0;
};

}  // namespace samebits::detail

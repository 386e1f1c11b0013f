// Every threshold of the CPU's planner. None can change a result.
#pragma once

#include <cstdint>

namespace samebits::detail {

struct cpu_tuning {
  // Waking a thread takes about as long as adding this many elements to bins.
  std::int64_t elements_per_thread = 1 << 15;
  // Adding to one bin is this many times faster.
  std::int64_t one_bin_speed_up = 4;
  std::int64_t piece_elements = 1 << 16;
  // Lines at least this long are summed in registers, one after another.
  std::int64_t long_line = 512;
  // Rows at least this wide are worth fetching out of order.
  std::int64_t wide_row = 8;
  // Rows are fetched out of order into panels from this width, or from the second if one table would hold all
  // bins.
  std::int64_t panel_row = 48;
  std::int64_t panel_row_over_private_bins = 128;
  // One thread groups the slices for panels, which rows must repay with this many columns for each thread.
  std::int64_t panel_columns_per_thread = 16;

  // A thread's own copy of all bins pays while it stays about as large as the second-level cache.
  std::int64_t private_table_bytes = 2 << 20;
  // Further copies pay while all of them stay in the first-level cache, and each bin takes many elements.
  std::int64_t copied_table_bytes = 16 << 10;
  std::int64_t elements_per_copied_bin = 32;

  // A range's table, and a tile while it is sorted, should each stay in the second-level cache.
  std::int64_t partition_table_bytes = 256 << 10;
  std::int64_t partition_tile_elements = 1 << 15;
  // More ranges than this would leave each too short a run in a tile.
  std::int64_t partition_ranges = 1 << 12;

  // Gathered rows pass through the cache too, so their table is smaller.
  std::int64_t segments_table_bytes = 64 << 10;

  // One thread hashes the bins of so few elements sooner than all can clear and round so many bins.
  std::int64_t sparse_elements = 1 << 18;
  std::int64_t sparse_bins_per_element = 8;
  // The same, where any other strategy would also copy a strided output there and back.
  std::int64_t sparse_elements_into_strided = 1 << 22;
  // Panels pay for each key and not for each bin, so they are faster still up to here.
  std::int64_t panel_bins_per_element = 32;

  // Under a scratch limit, tables shrink no further than this: each halving doubles the passes.
  std::int64_t least_table_bins = 64;
};

}  // namespace samebits::detail

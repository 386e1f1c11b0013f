// Every threshold of the CPU. None can change a result.
#pragma once

#include <cstdint>

namespace samebits::detail {

struct cpu_tuning {
  // Waking a thread takes about as long as adding this many elements to bins.
  std::int64_t elements_per_thread = 1 << 15;
  // The steps of a call follow each other closely, so a thread waits this long for the next before it sleeps.
  int waiting_microseconds = 100;
  // Adding without keys is this many times faster, and adding products this many times slower.
  std::int64_t keyless_speed_up = 4;
  std::int64_t product_slow_down = 2;

  // What a thread claims at a time: elements to add, entries to finish, steps of a task, slices to sort, and
  // bytes to fill with empty results or to clear.
  std::int64_t piece_elements = 1 << 16;
  std::int64_t piece_entries = 1 << 11;
  std::int64_t piece_steps = 1 << 14;
  std::int64_t piece_slices = 1 << 12;
  std::int64_t piece_bytes = 2 << 20;
  // Threads end at nearly the same time if each has this many panels, or this many ranges or lines.
  std::int64_t panels_per_thread = 8;
  std::int64_t ranges_per_thread = 4;

  // Lines at least this long are summed in registers, one after another.
  std::int64_t long_line = 512;
  // For so few elements, setting up batches or bands of exponents takes longer than adding them one by one.
  std::int64_t most_singly_added = 32;
  int values_per_band = 4;
  // A run of float64 is added in one pass if its greatest value is within this power of two of the last
  // run's.
  double run_nearness = 4;

  // A panel's line ends with a sum across the lanes, which a line with fewer elements or bytes cannot repay.
  std::int64_t least_panel_line = 32;
  std::int64_t least_panel_line_bytes = 64;
  // Merging a part of a panel costs about as much as a block of rows, so a part has at least this many rows.
  std::int64_t least_part_rows = 64;
  // Rows with keys go to panels from this width, or from the second if one table would hold all bins.
  std::int64_t panel_row = 48;
  std::int64_t panel_row_over_private_bins = 128;
  std::int64_t panel_row_of_products = 16;
  // Sorting slices by single keys gains little from threads, so a sum needs this many columns for each.
  std::int64_t panel_columns_per_thread = 16;
  // Plain sums of squares fail if they leave more than one bin in this many open. A large mean does that, and
  // mostly in every panel, so a thread stops trying them once its failures are this far ahead.
  int bins_per_open_bin = 32;
  int plain_failures = 4;

  // Narrower rows are quicker to add to a table element by element.
  std::int64_t least_table_row = 4;
  // Rows at least this wide are worth fetching out of order.
  std::int64_t wide_row = 8;
  // A thread's own copy of all bins pays while it stays about as large as the second-level cache.
  std::int64_t private_table_bytes = 2 << 20;
  // Entries of products are fetched early and cost more to move, so their table may be larger.
  std::int64_t private_product_table_bytes = 8 << 20;
  // Further copies pay while all of them stay in the first-level cache, and each bin takes many elements.
  std::int64_t copied_table_bytes = 16 << 10;
  std::int64_t elements_per_copied_bin = 32;
  // A float sum's digits are fitted to a sample of one element in so many, and reach a few bits beyond it.
  std::int64_t elements_per_sample = 256;
  std::int64_t least_samples = 32;
  std::int64_t most_samples = 512;
  int spare_window_bits = 6;
  // The digits may miss the lowest bits of one sampled value in so many. If NaN and infinities are commoner
  // than the second figure, enclosed sums are quicker than digits.
  int samples_per_outlier = 64;
  int samples_per_special = 128;

  // A range's table, and a tile while it is sorted, should each stay in the second-level cache.
  std::int64_t partition_table_bytes = 256 << 10;
  std::int64_t partition_tile_elements = 1 << 15;
  // More ranges than this would leave each too short a run in a tile.
  std::int64_t partition_ranges = 1 << 12;
  // Gathered rows pass through the cache too, so their table is smaller.
  std::int64_t segments_table_bytes = 64 << 10;
  // Under a scratch limit, tables shrink no further than this: each halving doubles the passes.
  std::int64_t least_table_bins = 64;

  // One thread hashes the bins of so few elements sooner than all can clear and round so many bins.
  std::int64_t sparse_elements = 1 << 18;
  std::int64_t sparse_bins_per_element = 8;
  // The same, where any other strategy would also copy a strided output there and back.
  std::int64_t sparse_elements_into_strided = 1 << 22;
  // Panels pay for each key and not for each bin, so they are faster still up to here.
  std::int64_t panel_bins_per_element = 32;
  // Fewer products go straight to an accumulator's limbs, however few its bins.
  std::int64_t least_carry_save_elements = 1 << 12;

  // Guessing a histogram's bin in float32 is twice as fast, but pays only while few guesses are unsure.
  float least_float32_certainty = 0.49F;

  // To number sparse keys, one in so many is hashed as a trial. Sorting is quicker than going on if keys
  // repeat fewer times than the second figure.
  std::int64_t hashing_trial_share = 32;
  std::int64_t least_key_repeats = 6;
  // A hash map is kept emptier while it fits the cache, since no processor foresees a second probe.
  std::int64_t cached_hash_slots = 1 << 14;
  // Keys are sorted by insertion up to this many, and otherwise dealt into piles: about one pile for each key
  // up to 2^most_pile_bits, and beyond that into few enough ranges for the cache.
  std::uint32_t most_inserted_keys = 24;
  int most_pile_bits = 12;
  int most_range_bits = 10;
  std::int64_t keys_per_range = 2048;

  // How early memory is fetched: in bytes of a line, in tiles of a partition, and in scattered elements.
  int bytes_ahead = 8192;
  int tiles_ahead = 3;
  int elements_ahead = 16;
};

// The planner is given its tuning. The back end reads this one, so that its loops are compiled for it.
inline constexpr cpu_tuning cpu_tuned;

}  // namespace samebits::detail

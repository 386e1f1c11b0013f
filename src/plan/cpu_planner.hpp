// Picks the CPU's strategy, threads and table sizes from a job's shape.
#pragma once

#include "core/cpu_plan.hpp"

namespace samebits::detail {

// Every threshold of the planner. None can change a result.
struct cpu_tuning {
  // Waking a thread takes about as long as adding this many elements to bins, or four times as many to one.
  int64_t elements_per_thread = 1 << 15;
  int64_t piece_elements = 1 << 16;
  // Lines at least this long are summed in registers, one after another.
  int64_t long_line = 512;
  // Rows at least this wide are worth fetching out of order.
  int64_t wide_row = 8;

  // A thread's own copy of all bins pays while it stays about as large as the second-level cache.
  int64_t private_table_bytes = 2 << 20;
  // Further copies pay while all of them stay in the first-level cache, and each bin takes many elements.
  int64_t copied_table_bytes = 16 << 10;
  int64_t elements_per_copied_bin = 32;

  int64_t partition_table_bytes = 256 << 10;
  int64_t partition_tile_elements = 1 << 15;
  // More ranges than this would leave each too short a run in a tile.
  int64_t partition_ranges = 1 << 12;

  int64_t segments_table_bytes = 64 << 10;

  // One thread hashes the bins of so few elements sooner than all can clear and round so many bins.
  int64_t sparse_elements = 1 << 18;
  int64_t sparse_bins_per_element = 8;

  // Under a scratch limit, tables shrink no further than this: each halving doubles the passes.
  int64_t least_table_bins = 64;
};

// How many threads the job could keep busy.
int64_t useful_threads(const job& work, const cpu_tuning& tuning);

bool cpu_can_run(strategy method, const job& work);

// The most memory that the plan takes, whatever the data.
int64_t scratch_bytes(const job& work, const cpu_plan& plan);

// Throws memory_error if no plan fits the scratch limit.
cpu_plan plan_for_cpu(const job& work, const plan_request& asked, int threads, const cpu_tuning& tuning);

}  // namespace samebits::detail

// The ways to run a job. Only the GPU has single_block, direct and chains, and only the CPU has sparse_bins
// and panels.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "samebits/dtype.hpp"

namespace samebits::detail {

enum class strategy : std::uint8_t {
  automatic,
  // A line with no keys.
  one_bin,
  // One launch and no scratch, for small jobs.
  single_block,
  // Each block or thread fills its own copy of the bins.
  private_bins,
  // Elements are grouped by key range, and each range is filled in fast memory.
  partition,
  // Slices are grouped by key, and each bin gathers its own.
  segments,
  // Only the bins that an element names are kept.
  sparse_bins,
  // Elements are added straight into words in global memory.
  direct,
  // Lines with an index each, and no more elements than bins. A block links the elements of each bin.
  chains,
  // A few neighbouring bins take all their elements, and are finished without a table.
  panels,
};

inline constexpr strategy all_strategies[] = {
    strategy::automatic, strategy::one_bin,  strategy::single_block, strategy::private_bins,
    strategy::partition, strategy::segments, strategy::sparse_bins,  strategy::direct,
    strategy::chains,    strategy::panels};

constexpr std::string_view name_of(strategy method) {
  constexpr std::string_view names[] = {"automatic", "one_bin",  "single_block", "private_bins",
                                        "partition", "segments", "sparse_bins",  "direct",
                                        "chains",    "panels"};
  return names[static_cast<int>(method)];
}

// Scratch that an accumulator keeps for a GPU, so that a batch need not start by allocating and clearing it.
struct kept_scratch {
  std::shared_ptr<void> memory;
  int64_t bytes = 0;
  uint64_t jobs_run = 0;
  // The last job's, for engine::wait_for_inputs. 0 if it gives none.
  uint64_t receipt = 0;
};

// What a context asks of the planner.
struct plan_request {
  // Taken for every job that it can run.
  strategy forced = strategy::automatic;
  int64_t scratch_limit = INT64_MAX;
  // An output here is known to hold only zero bytes, in pages that are cheapest left untouched.
  const void* zeroed_output = nullptr;
  kept_scratch* kept = nullptr;
};

// Sparse keys made dense, in the back end's memory.
struct ranked_keys {
  int64_t count = 0;
  // The distinct keys, ascending, in their own type.
  std::shared_ptr<void> distinct;
  // For each element, the number of its key among them: int32 or int64.
  std::shared_ptr<void> ranks;
  dtype rank_type = dtype::int32;
};

}  // namespace samebits::detail

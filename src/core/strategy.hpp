// The ways to run a job. Both back ends have each of them, except single_block, which is the GPU's.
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
  // Slices are sorted by key, and each bin gathers its own.
  segments,
};

inline constexpr strategy all_strategies[] = {strategy::automatic,    strategy::one_bin,
                                              strategy::single_block, strategy::private_bins,
                                              strategy::partition,    strategy::segments};

constexpr std::string_view name_of(strategy method) {
  constexpr std::string_view names[] = {"automatic",    "one_bin",   "single_block",
                                        "private_bins", "partition", "segments"};
  return names[static_cast<int>(method)];
}

// What a context asks of the planner.
struct plan_request {
  // Taken for every job that it can run.
  strategy forced = strategy::automatic;
  int64_t scratch_limit = INT64_MAX;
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

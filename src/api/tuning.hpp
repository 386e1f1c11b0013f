// The thresholds of choices that are made before there is a job to plan. None can change a result.
#pragma once

#include <cstdint>

namespace samebits::detail {

struct call_tuning {
  // More bins than this do not fit shared memory, and only the kernel that fills bins there reads a tree.
  static constexpr std::int64_t most_tree_bins = 1 << 18;
  // Up to this length, looking through a line costs less than the two launches of a table.
  static constexpr std::int64_t longest_searched_line = 32;
  // An accumulator's table gets the full range of limbs up to this size, which saves a look at each batch.
  static constexpr std::int64_t full_range_table_bytes = 4 << 20;
};

}  // namespace samebits::detail

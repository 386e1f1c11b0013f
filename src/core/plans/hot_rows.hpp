// What the direct strategy's planner and its kernel must agree on about hot rows.
#pragma once

namespace samebits::detail {

// Lists of the hot rows follow the blocks' votes in scratch. A list is a count, and then its rows.
inline constexpr int most_hot_lists = 8;
inline constexpr int most_hot_rows = 256;

}  // namespace samebits::detail

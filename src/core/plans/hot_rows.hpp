// What the direct strategy's planner and its kernel must agree on about hot rows.
#pragma once

namespace samebits::detail {

// A list of the hot rows follows the blocks' votes in scratch. It is a count, and then up to this many rows.
inline constexpr int most_hot_rows = 256;

}  // namespace samebits::detail

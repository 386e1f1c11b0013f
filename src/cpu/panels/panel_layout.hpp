// The order in which a job without keys reads its array: by stride, whatever the order of the axes. Its bins
// are cut into panels, and each panel takes its elements in steps.
#pragma once

#include <array>

#include "core/plans/cpu_plan.hpp"

namespace samebits::detail::cpu {

inline constexpr int most_panel_bins = 1024;
// For a block or a line that cannot be read where it lies.
inline constexpr int copied_block_bytes = 32 << 10;
inline constexpr int longest_copied_line = 1024;

struct walked_axis {
  int64_t extent = 1;
  // In bytes.
  int64_t stride = 0;
  // In bins for an axis that is kept, and in positions for one that is reduced.
  int64_t step = 0;
  // A walk takes this many at a time.
  int64_t chunk = 1;
};

// The first axis changes fastest. There is at least one.
struct axis_list {
  std::array<walked_axis, max_column_axes> axes;
  int count = 0;
  // The axis that is taken in chunks.
  int main = 0;

  walked_axis* begin() { return axes.data(); }
  walked_axis* end() { return axes.data() + count; }
  const walked_axis& main_axis() const { return axes[main]; }
  int64_t chunks() const;
};

// Counts through the chunks of some axes.
class axis_walk {
 public:
  axis_walk(const axis_list& list, int64_t chunk_number);

  int64_t offset() const { return offset_; }
  // The sum of each coordinate times its step.
  int64_t number() const { return number_; }
  int chunk_size() const {
    return static_cast<int>(
        smaller(list_.main_axis().chunk, list_.main_axis().extent - coordinates_[list_.main]));
  }

  void next() {
    for (int at = 0; at < list_.count; ++at) {
      const walked_axis& axis = list_.axes[at];
      const bool wraps = coordinates_[at] + axis.chunk >= axis.extent;
      move(at, wraps ? -coordinates_[at] : axis.chunk);
      if (!wraps) return;
    }
  }

 private:
  void move(int at, int64_t distance) {
    coordinates_[at] += distance;
    offset_ += distance * list_.axes[at].stride;
    number_ += distance * list_.axes[at].step;
  }

  const axis_list& list_;
  std::array<int64_t, max_column_axes> coordinates_{};
  int64_t offset_ = 0;
  int64_t number_ = 0;
};

struct panel_layout {
  // `converts` says that the totals take no element as it lies.
  panel_layout(const job& work, const cpu_plan& plan, bool converts);

  const std::byte* data;
  int64_t first_bin = 0;
  // A chunk of these is a panel.
  axis_list kept;
  // A chunk of these is a step: one row across the panel, or a line for each of its bins.
  axis_list reduced;
  bool runs_across;
  // Whether the elements of a vector lie side by side, and aligned.
  bool is_dense;
  // Whether the positions of each step lie beyond all earlier ones.
  bool positions_rise;
};

}  // namespace samebits::detail::cpu

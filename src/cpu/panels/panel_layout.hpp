// The order in which the panels strategy reads an array: by stride, whatever the order of the axes. The bins
// are cut into panels, and each panel takes its elements in steps.
#pragma once

#include <array>
#include <vector>

#include "core/plans/cpu_plan.hpp"
#include "cpu/slice_groups.hpp"

namespace samebits::detail::cpu {

inline constexpr int most_panel_bins = 1024;
// For a block or a line that cannot be read where it lies.
inline constexpr int copied_block_bytes = 32 << 10;
inline constexpr int longest_copied_line = batch_elements;
// The values and the weights may each cut an axis of the other in two. The keys make one more.
inline constexpr int most_walked_axes = 2 * max_column_axes + 1;

// Operand 0 is the values. Operand 1 is the weights, or without those the values again.
using operand_places = std::array<const std::byte*, 2>;
using operand_offsets = std::array<int64_t, 2>;

inline operand_places moved(operand_places from, operand_offsets bytes) {
  return {from[0] + bytes[0], from[1] + bytes[1]};
}

struct walked_axis {
  int64_t extent = 1;
  // In bytes.
  operand_offsets strides{};
  // In bins for an axis that is kept, and in positions for one that is reduced.
  int64_t step = 0;
  // A walk takes this many at a time.
  int64_t chunk = 1;
};

// The first axis changes fastest. There is at least one.
struct axis_list {
  std::array<walked_axis, most_walked_axes> axes;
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

  operand_offsets offsets() const { return offsets_; }
  int64_t last_coordinate() const { return coordinates_[list_.count - 1]; }
  // The sum of each coordinate times its step.
  int64_t number() const { return number_; }
  int chunk_size() const {
    return static_cast<int>(
        smaller(list_.main_axis().chunk, list_.main_axis().extent - coordinates_[list_.main]));
  }

  // Moves on by one chunk. Where chunks are single items, it may move by up to `most`, as far as the end of
  // the first axis. Returns how many.
  int64_t next(int64_t most = 1) {
    const int64_t taken = most == 1 ? 1 : smaller(most, list_.axes[0].extent - coordinates_[0]);
    for (int at = 0; at < list_.count; ++at) {
      const int64_t distance = (at == 0 ? taken : 1) * list_.axes[at].chunk;
      const bool wraps = coordinates_[at] + distance >= list_.axes[at].extent;
      move(at, wraps ? -coordinates_[at] : distance);
      if (!wraps) break;
    }
    return taken;
  }

 private:
  void move(int at, int64_t distance) {
    coordinates_[at] += distance;
    for (const int operand : {0, 1}) offsets_[operand] += distance * list_.axes[at].strides[operand];
    number_ += distance * list_.axes[at].step;
  }

  const axis_list& list_;
  std::array<int64_t, most_walked_axes> coordinates_{};
  operand_offsets offsets_{};
  int64_t number_ = 0;
};

struct step_range {
  int64_t first;
  int64_t end;

  int64_t count() const { return end - first; }
};

struct panel_layout {
  // Sorts the slices of a job with keys, and raises their faults.
  panel_layout(const job& work, const cpu_plan& plan, bool needs_converting);

  bool is_read_in_place() const { return !converts && is_dense[0] && is_dense[1]; }

  // With keys, a panel's steps are the places of its key's slices in the groups' order.
  step_range steps_of(const axis_walk& panel, work_part part) const {
    const int64_t first = has_keys ? groups.start(panel.last_coordinate()) : 0;
    const int64_t count = has_keys ? groups.start(panel.last_coordinate() + 1) - first : steps;
    return {first + part.first_of(count), first + part.end_of(count)};
  }

  // Those of all the panels together.
  int64_t all_steps() const { return steps * panels_per_key; }
  // The numbers of the panels that have at least so many steps.
  std::vector<int64_t> panels_with(int64_t least_steps) const;

  bool has_keys;
  slice_groups groups;
  operand_places data;
  int64_t first_bin = 0;
  // A chunk of these is a panel. With keys, the last of these axes counts through them.
  axis_list kept;
  // A chunk of these is a step: one row across the panel, or a line for each of its bins.
  axis_list reduced;
  // A job without keys counts as having one.
  int64_t panels_per_key;
  // Those of one panel for each key.
  int64_t steps;
  bool runs_across = true;
  // Whether the totals take no element as it lies.
  bool converts;
  // For each operand, whether the elements of a vector lie side by side, and aligned.
  std::array<bool, 2> is_dense;
  // Whether the positions of each step lie beyond all earlier ones.
  bool positions_rise;

 private:
  void order_by_stride(const job& work);
};

}  // namespace samebits::detail::cpu

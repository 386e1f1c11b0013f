#include "cpu/panels/panel_layout.hpp"

#include <algorithm>
#include <cstdlib>

#include "cpu/simd/blocks.hpp"

namespace samebits::detail::cpu {
namespace {

// A line ends with steps across the lanes, which a shorter one does not repay.
constexpr int64_t least_line = 32;
constexpr int64_t least_line_bytes = 64;
constexpr int64_t longest_line = 1 << 14;

void append_axes(const column& values, int group, int64_t step, axis_list& list) {
  const int first = group == 0 ? 0 : values.ends[group - 1];
  for (int axis = values.ends[group] - 1; axis >= first; --axis) {
    list.axes[list.count++] = {values.extents[axis], values.strides[axis], step};
    step *= values.extents[axis];
  }
}

// An axis that is broadcast has no neighbours in memory, so it comes last.
uint64_t distance_of(const walked_axis& axis) { return static_cast<uint64_t>(std::abs(axis.stride)) - 1; }

void sort_by_stride(axis_list& list) {
  for (int at = 1; at < list.count; ++at) {
    for (int to = at; to > 0 && distance_of(list.axes[to]) < distance_of(list.axes[to - 1]); --to)
      std::swap(list.axes[to], list.axes[to - 1]);
  }
}

// The axis that suits vectors best: the closest in memory of those that are long enough, or else the longest.
int best_axis(const axis_list& list, int64_t enough) {
  int longest = 0;
  for (int at = 0; at < list.count; ++at) {
    if (list.axes[at].extent >= enough) return at;
    if (list.axes[at].extent > list.axes[longest].extent) longest = at;
  }
  return longest;
}

}  // namespace

int64_t axis_list::chunks() const {
  int64_t product = 1;
  for (int at = 0; at < count; ++at) product *= divide(axes[at].extent - 1, axes[at].chunk).quotient + 1;
  return product;
}

axis_walk::axis_walk(const axis_list& list, int64_t chunk_number) : list_(list) {
  for (int at = 0; chunk_number != 0; ++at) {
    const walked_axis& axis = list.axes[at];
    const auto [rest, chunks] = divide(chunk_number, divide_up(axis.extent, axis.chunk));
    move(at, chunks * axis.chunk);
    chunk_number = rest;
  }
}

panel_layout::panel_layout(const job& work, const cpu_plan& plan, bool converts)
    : data(work.terms.values.data) {
  const column& values = work.terms.values;
  const int64_t bytes = size_of(values.type);
  append_axes(values, 2, 1, kept);
  append_axes(values, 0, work.shape.inner, kept);
  append_axes(values, 1, 1, reduced);
  kept.count = larger(kept.count, 1);
  reduced.count = larger(reduced.count, 1);
  for (walked_axis& axis : kept) {
    if (axis.stride >= 0) continue;
    data += (axis.extent - 1) * axis.stride;
    first_bin += (axis.extent - 1) * axis.step;
    axis = {axis.extent, -axis.stride, -axis.step};
  }
  const axis_list in_order_of_positions = reduced;
  sort_by_stride(kept);
  sort_by_stride(reduced);

  const int64_t enough_line = larger(least_line, least_line_bytes / bytes);
  const int across = best_axis(kept, widest_vector);
  const int along = best_axis(reduced, enough_line);
  const bool is_wide = kept.axes[across].extent >= widest_vector;
  const bool is_long = reduced.axes[along].extent >= enough_line;
  runs_across = is_wide && is_long
                    ? distance_of(kept.axes[across]) < distance_of(reduced.axes[along])
                    : is_wide || (!is_long && kept.axes[across].extent > reduced.axes[along].extent);
  is_dense = values.aligned && (runs_across ? kept.axes[across] : reduced.axes[along]).stride == bytes;
  const bool is_copied = converts || !is_dense;

  if (runs_across) {
    if (work.total.term == term_kind::value_and_position) reduced = in_order_of_positions;
    kept.main = across;
    kept.axes[across].chunk = is_copied ? copied_block_bytes / (row_block::most_rows * 8) : most_panel_bins;
  } else {
    reduced.main = along;
    walked_axis& line = reduced.axes[along];
    line.chunk = smaller<int64_t>(line.extent, is_copied ? longest_copied_line : longest_line);
    kept.axes[0].chunk = std::clamp<int64_t>(plan.piece_elements / line.chunk, 1, most_panel_bins);
  }
  positions_rise = reduced.count == 1 || runs_across;
}

}  // namespace samebits::detail::cpu

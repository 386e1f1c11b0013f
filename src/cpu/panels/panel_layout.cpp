#include "cpu/panels/panel_layout.hpp"

#include <algorithm>
#include <cstdlib>

#include "cpu/simd/blocks.hpp"

namespace samebits::detail::cpu {
namespace {

// The kernels of integers have room for twice this.
constexpr int64_t longest_line = 1 << 14;

// Neighbouring axes of a column were merged wherever its strides allowed. The values and the weights may
// differ in that, so an axis is cut wherever either of them needs it.
void append_axes(const job& work, int group, int64_t step, axis_list& list) {
  const std::array<const column*, 2> columns{&work.terms.values, &work.factors()};
  std::array<int, 2> axes{columns[0]->ends[group] - 1, columns[1]->ends[group] - 1};
  // The extent of what was cut off each column's current axis.
  operand_offsets taken{1, 1};
  const auto left_of = [&](int operand) {
    return divide(columns[operand]->extents[axes[operand]], taken[operand]).quotient;
  };
  while (axes[0] >= (group == 0 ? 0 : columns[0]->ends[group - 1])) {
    walked_axis& axis = list.axes[list.count++] = {smaller(left_of(0), left_of(1)), {}, step};
    step *= axis.extent;
    for (const int operand : {0, 1}) {
      axis.strides[operand] = columns[operand]->strides[axes[operand]] * taken[operand];
      if ((taken[operand] *= axis.extent) < columns[operand]->extents[axes[operand]]) continue;
      taken[operand] = 1;
      --axes[operand];
    }
  }
}

// An axis that is broadcast has no neighbours in memory, so it comes last.
uint64_t distance_of(const walked_axis& axis) { return static_cast<uint64_t>(std::abs(axis.strides[0])) - 1; }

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

panel_layout::panel_layout(const job& work, const cpu_plan& plan, bool needs_converting)
    : has_keys(work.keys.kind != key_kind::none),
      groups(work, plan.threads),
      data{work.terms.values.data, work.factors().data},
      converts(needs_converting) {
  const column& values = work.terms.values;
  const column& factors = work.factors();
  append_axes(work, 2, 1, kept);
  append_axes(work, 0, work.keys.size * work.shape.inner, kept);
  if (has_keys) {
    reduced.axes[reduced.count++] = {work.shape.length, {values.steps[1], factors.steps[1]}, 1};
  } else {
    append_axes(work, 1, 1, reduced);
    order_by_stride(work);
  }
  walked_axis& panel = kept.axes[kept.main];
  walked_axis& vector = runs_across ? panel : reduced.axes[reduced.main];
  is_dense = {values.aligned && vector.strides[0] == size_of(values.type),
              factors.aligned && vector.strides[1] == size_of(factors.type)};
  if (runs_across) {
    panel.chunk = is_read_in_place() ? most_panel_bins : copied_block_bytes / (row_block::most_rows * 8);
  } else {
    vector.chunk = smaller<int64_t>(vector.extent, is_read_in_place() ? longest_line : longest_copied_line);
    panel.chunk = std::clamp<int64_t>(plan.piece_elements / vector.chunk, 1, most_panel_bins);
  }
  positions_rise = reduced.count == 1 || runs_across;
  panels_per_key = kept.chunks();
  steps = reduced.chunks();
  if (has_keys) kept.axes[kept.count++] = {work.keys.size, {}, work.shape.inner};
}

// Sorts the axes, and chooses the one that vectors run along.
void panel_layout::order_by_stride(const job& work) {
  kept.count = larger(kept.count, 1);
  reduced.count = larger(reduced.count, 1);
  for (walked_axis& axis : kept) {
    const auto [extent, strides, step, chunk] = axis;
    if (strides[0] >= 0) continue;
    data = moved(data, {(extent - 1) * strides[0], (extent - 1) * strides[1]});
    first_bin += (extent - 1) * step;
    axis = {extent, {-strides[0], -strides[1]}, -step};
  }
  sort_by_stride(kept);
  axis_list sorted = reduced;
  sort_by_stride(sorted);

  const int64_t enough_line =
      larger(cpu_tuned.least_panel_line, cpu_tuned.least_panel_line_bytes / size_of(work.terms.values.type));
  const int across = best_axis(kept, widest_vector);
  sorted.main = best_axis(sorted, enough_line);
  const walked_axis& row = kept.axes[across];
  const walked_axis& line = sorted.main_axis();
  const bool is_wide = row.extent >= widest_vector;
  const bool is_long = line.extent >= enough_line;
  runs_across = is_wide && is_long ? distance_of(row) < distance_of(line)
                                   : is_wide || (!is_long && row.extent > line.extent);
  if (runs_across) kept.main = across;
  // Rows must come in the order of their positions, if those are kept.
  if (!runs_across || work.total.term != term_kind::value_and_position) reduced = sorted;
}

std::vector<int64_t> panel_layout::panels_with(int64_t least_steps) const {
  std::vector<int64_t> found;
  for (int64_t key = 0; key < (has_keys ? kept.axes[kept.count - 1].extent : 1); ++key) {
    if ((has_keys ? groups.start(key + 1) - groups.start(key) : steps) < least_steps) continue;
    for (int64_t panel = 0; panel < panels_per_key; ++panel) found.push_back(key * panels_per_key + panel);
  }
  return found;
}

}  // namespace samebits::detail::cpu

#include "api/axis_keys.hpp"
#include "api/tuning.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>
#include <numeric>

#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/edges.hpp"
#include "api/tuning.hpp"
#include "core/keys/edge_grid.hpp"
#include "core/keys/edge_strips.hpp"

namespace samebits::detail {
namespace {

comparison comparison_for(dtype data, dtype edges) {
  if (is_float(data) || is_float(edges))
    return outgrows_float64(data) || outgrows_float64(edges) ? comparison::as_split_numbers
                                                             : comparison::as_float64;
  if (data != dtype::uint64 && edges != dtype::uint64) return comparison::as_int64;
  return is_signed_integer(data) || is_signed_integer(edges) ? comparison::as_split_numbers
                                                             : comparison::as_uint64;
}

const edge_strips* make_strips(call& running, const listed_axis& axis, int64_t coordinates) {
  const int64_t places = edge_strips::table_size(axis.bins, coordinates);
  auto* const edges = static_cast<double*>(running.scratch(8 * (axis.bins + 2)));
  const std::span table(static_cast<uint32_t*>(running.scratch(4 * places)), places);
  return new (running.scratch(sizeof(edge_strips))) edge_strips(axis, edges, table);
}

listed_axis make_listed_axis(call& running, const array_view& edges, const array_view& coordinates) {
  const dtype data = coordinates.type();
  require_rank(edges, "edges", 1);
  if (edges.size() < 2)
    throw value_error("edges has " + std::to_string(edges.size()) + " elements, but a bin needs 2");
  running.admit(edges, "edges");
  auto* const keys = static_cast<uint64_t*>(running.scratch(8 * edges.size()));
  const comparison how = comparison_for(data, edges.type());
  auto* const rests = static_cast<int64_t*>(
      how == comparison::as_split_numbers ? running.scratch(8 * edges.size()) : nullptr);
  running.for_each(edges.size(), edge_keys_task{line_of(edges), how, keys, rests, running.shared_fault()});
  listed_axis axis{edges.size() - 1, keys, rests, how};
  if (running.device().device() < 0) {
    // The CPU's batches number bins in 32 bits. With more, it finds each coordinate's bin by itself.
    if (axis.bins <= INT32_MAX) axis.strips = make_strips(running, axis, coordinates.size());
  } else if ((data == dtype::float32 || data == dtype::float64) && axis.bins <= call_tuning::most_tree_bins) {
    const int64_t nodes = int64_t{1} << axis.tree_depth();
    const bool may_have_grid = data == dtype::float32 && edges.size() <= edge_grid::most_edges;
    axis.tree = running.scratch(nodes * size_of(data) * (may_have_grid ? 2 : 1));
    if (may_have_grid) axis.in_order = static_cast<const float*>(axis.tree) + nodes;
    running.for_each(nodes - 1, edge_tree_task{line_of(edges), axis, data});
  }
  return axis;
}

// A histogram may take its elements in any order, so all arrays take that in which the first lies in memory.
axis_groups line_in_memory_order(const array_view& first) {
  std::array<int, max_rank> order{};
  const std::span axes(order.data(), first.rank());
  std::iota(axes.begin(), axes.end(), 0);
  // With more axes, a new order might leave another array too many that do not merge.
  if (first.rank() <= max_column_axes) {
    std::ranges::sort(axes, {}, [&](int axis) { return std::pair{-std::abs(first.strides()[axis]), axis}; });
  }
  axis_groups groups;
  for (const int axis : axes) groups[1].push_back(axis);
  return groups;
}

}  // namespace

job histogram_job(call& running, std::span<const array_view> coordinates, std::span<const axis> axes,
                  const std::optional<array_view>& weights, bool keeps_outside) {
  static_assert(max_histogram_axes == max_job_axes);
  if (axes.empty() || axes.size() > max_job_axes) {
    throw value_error("a histogram has " + std::to_string(axes.size()) + " axes, but must have 1 to " +
                      std::to_string(max_job_axes));
  }
  if (coordinates.size() != axes.size()) {
    throw value_error("a histogram with " + std::to_string(axes.size()) + " axes was given " +
                      std::to_string(coordinates.size()) + " arrays of coordinates");
  }
  job work;
  work.shape.length = coordinates[0].size();
  const axis_groups line = line_in_memory_order(coordinates[0]);
  if (weights) {
    require_shape(*weights, "weights", coordinates[0].shape());
    running.admit(*weights, "weights");
    work.terms.values = make_column(*weights, line);
  }
  work.keys.kind = key_kind::axes;
  for (const array_view& along : coordinates) {
    require_shape(along, "an array of coordinates", coordinates[0].shape());
    running.admit(along, "the coordinates");
    const axis& bins = axes[work.keys.axis_count];
    job_axis& added = work.keys.axes[work.keys.axis_count++];
    added.coordinates = make_column(along, line);
    added.keeps_outside = keeps_outside;
    added.is_even = std::holds_alternative<even_bins>(bins);
    if (added.is_even) {
      added.even = make_even_axis(std::get<even_bins>(bins), dtype::float64);
    } else {
      added.listed = make_listed_axis(running, std::get<listed_bins>(bins).edges, along);
    }
    if (added.slots() > max_job_elements / work.keys.size)
      throw value_error("the histogram has more bins than the limit of 2^40");
    work.keys.size *= added.slots();
  }
  return work;
}

}  // namespace samebits::detail

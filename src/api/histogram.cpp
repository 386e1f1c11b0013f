#include "samebits/histogram.hpp"

#include <cmath>

#include "api/axis_keys.hpp"
#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/operation.hpp"
#include "core/float_mode.hpp"
#include "samebits/buffer.hpp"
#include "samebits/reduce.hpp"

namespace samebits {
namespace {

using namespace detail;

dtype usual_edge_type(dtype data) { return is_float(data) ? data : dtype::float64; }

}  // namespace

void histogram(const context& where, const array_view& x, const axis& bins, const mutable_array_view& out,
               const histogram_options& options) {
  axis typed = bins;
  if (auto* even = std::get_if<even_bins>(&typed))
    even->edge_type = even->edge_type.value_or(usual_edge_type(x.type()));
  histogramdd(where, {&x, 1}, {&typed, 1}, out, options);
}

void histogram2d(const context& where, const array_view& x, const array_view& y, const axis& x_bins,
                 const axis& y_bins, const mutable_array_view& out, const histogram_options& options) {
  histogramdd(where, std::array{x, y}, std::array{x_bins, y_bins}, out, options);
}

void histogramdd(const context& where, std::span<const array_view> coordinates, std::span<const axis> axes,
                 const mutable_array_view& out, const histogram_options& options) {
  call running(where, out);
  job work = describe_histogram(running, coordinates, axes, options.weights);
  extents shape;
  for (const job_axis& along : std::span(work.keys.axes, axes.size())) shape.push_back(along.bins());
  require_shape(out, "out", shape);
  reduce_into_output(running, work, options.weights ? reduction::sum : reduction::count,
                     {.accumulate = options.accumulate});
  running.end();
}

std::vector<double> histogram_edges(const even_bins& bins, dtype data) {
  const even_axis even = make_even_axis(bins, usual_edge_type(data));
  const default_float_mode mode;
  std::vector<double> edges(even.bins + 1);
  for (int64_t number = 0; number <= even.bins; ++number) edges[number] = even.edge(number);
  return edges;
}

even_bins bins_over(const context& where, const array_view& x, std::int64_t count) {
  if (x.size() == 0) return {count, 0, 1};
  const buffer limits(where, dtype::float64, {2});
  min(where, x, static_cast<double*>(limits.data()));
  max(where, x, static_cast<double*>(limits.data()) + 1);
  const std::vector<double> range = limits.to_vector<double>();
  if (!std::isfinite(range[0]) || !std::isfinite(range[1])) {
    throw value_error("the data's range [" + text_of(range[0]) + ", " + text_of(range[1]) +
                      "] is not finite; give a range");
  }
  const dtype edge_type = usual_edge_type(x.type());
  return {count, range[0], range[1], edge_type, std::max(edge_type, dtype::float32)};
}

void histogram_density(const context& where, const array_view& counts, std::span<const array_view> edges,
                       const mutable_array_view& out) {
  if (edges.size() > max_job_axes)
    throw value_error("a histogram has at most " + std::to_string(max_job_axes) + " axes");
  require_rank(counts, "counts", static_cast<int>(edges.size()));
  require_shape(out, "out", counts.shape());
  if (out.type() != dtype::float64)
    throw type_error("densities are float64, but out is " + text_of(out.type()));
  call running(where, out);
  running.admit(counts, "counts");
  auto* const total = static_cast<double*>(running.scratch(sizeof(double)));
  density_task divide{line_of(counts), line_of(out), total, counts.rank(), {}, {}};
  for (int axis = 0; axis < counts.rank(); ++axis) {
    require_shape(edges[axis], "edges", {counts.shape()[axis] + 1});
    running.admit(edges[axis], "edges");
    divide.bins[axis] = counts.shape()[axis];
    divide.edges[axis] = line_of(edges[axis]);
  }
  sum(where, counts, total);
  running.for_each(counts.size(), divide);
}

}  // namespace samebits

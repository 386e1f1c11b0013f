#include "samebits/histogram.hpp"

#include <cmath>

#include "api/axis_keys.hpp"
#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/edges.hpp"
#include "api/front_end.hpp"
#include "api/run_job.hpp"

namespace samebits {
namespace {

using namespace detail;

// A limit of integer data that float64 cannot hold moves away from the data, so that no element is left out.
double limit_beyond(uint64_t bits, dtype type, double direction) {
  const auto [nearest, rest] = split_at_float64(bits, type);
  return rest != 0 && (rest < 0) == (direction < 0) ? std::nextafter(nearest, direction) : nearest;
}

void fill_histogram(call& running, std::span<const array_view> coordinates, std::span<const axis> axes,
                    const histogram_options& options) {
  job work = histogram_job(running, coordinates, axes, options.weights);
  extents shape;
  for (const job_axis& along : std::span(work.keys.axes, axes.size())) shape.push_back(along.bins());
  require_shape(running.out(), "out", shape);
  reduce_into_output(running, work, spec_of(options.weights ? reduction::sum : reduction::count),
                     {.accumulate = options.accumulate});
  running.end();
}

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
  fill_histogram(running, coordinates, axes, options);
}

void detail::find_limits(const context& where, const array_view& x, const mutable_array_view& on_host) {
  const dtype type = on_host.type();
  call running(where);
  const mutable_array_view found = running.scratch_array(type, {2});
  min(where, x, {found.data(), type, {}});
  max(where, x, {static_cast<std::byte*>(found.data()) + size_of(type), type, {}});
  running.copy_to_host(on_host.data(), found);
}

even_bins bins_over(const context& where, const array_view& x, std::int64_t count) {
  if (x.size() == 0) return {count, 0, 1};
  const default_float_mode mode;
  std::array<std::byte, 2 * sizeof(uint64_t)> limits{};
  find_limits(where, x, {limits.data(), x.type(), {2}});
  const std::array range{limit_beyond(load_bits(limits.data(), x.type()), x.type(), -HUGE_VAL),
                         limit_beyond(load_bits(&limits[size_of(x.type())], x.type()), x.type(), HUGE_VAL)};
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

void detail::histogram_as_density(const context& where, std::span<const array_view> coordinates,
                                  std::span<const axis> axes, std::span<const array_view> edges,
                                  const mutable_array_view& out, const histogram_options& options) {
  call running(where);
  running.set_output(running.scratch_array(options.weights ? dtype::float64 : dtype::int64, out.shape()));
  fill_histogram(running, coordinates, axes, options);
  histogram_density(where, running.out(), edges, out);
}

}  // namespace samebits

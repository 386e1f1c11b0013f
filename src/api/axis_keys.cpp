#include "api/axis_keys.hpp"

#include <cmath>
#include <limits>

#include "api/checks.hpp"
#include "api/columns.hpp"
#include "core/float_mode.hpp"

namespace samebits::detail {
namespace {

double roundoff(dtype type) { return std::ldexp(1.0, -format_of(type).precision()); }
double least_step(dtype type) { return std::ldexp(1.0, format_of(type).unit_exponent()); }
double reach(const even_axis& axis) { return std::max(std::abs(axis.low), std::abs(axis.high)); }

// How far an edge can lie from its place on the straight line from low to high: five roundings while it is
// computed, four of them on numbers up to twice the reach, and one when it is narrowed.
double edge_error(const even_axis& axis) {
  return (9 * roundoff(axis.step_type) + roundoff(axis.edge_type)) * reach(axis) +
         static_cast<double>(axis.bins + 2) * least_step(axis.step_type) + least_step(axis.edge_type);
}

template <class Real>
bin_guess<Real> make_guess(const even_axis& axis) {
  const auto bins = static_cast<double>(axis.bins);
  const double scale = bins / (axis.high - axis.low);
  const double offset = -axis.low * scale - 0.5;
  if (!std::isnormal(static_cast<Real>(scale)) || !std::isfinite(static_cast<Real>(offset))) return {};
  // The scale, the offset, the product and the sum each round once in Real, and the first two in float64
  // before.
  const double own = roundoff(dtype_of<Real>);
  const double guess_error =
      (3 * own + 8 * roundoff(dtype::float64)) * reach(axis) * scale + own * (bins + 4);
  const double margin = 1.05 * (edge_error(axis) * scale + guess_error);
  return {static_cast<Real>(scale), static_cast<Real>(offset),
          static_cast<Real>(std::max(0.0, 0.5 - margin))};
}

void require_increasing(const even_axis& axis, const std::string& range) {
  const auto fail = [&] {
    return value_error("the range " + range + " cannot be cut into " + std::to_string(axis.bins) +
                       " bins with distinct, finite " + text_of(axis.edge_type) +
                       " edges; use fewer bins or another range");
  };
  if (!std::isfinite(axis.step) || !std::isfinite(axis.edge(0)) || !std::isfinite(axis.edge(axis.bins)))
    throw fail();
  if (axis.step > 2 * edge_error(axis)) return;
  // From both ends, because floats are sparsest at one of them.
  for (int64_t bin = 0; 2 * bin < axis.bins; ++bin) {
    const int64_t mirror = axis.bins - 1 - bin;
    if (axis.edge(bin) >= axis.edge(bin + 1) || axis.edge(mirror) >= axis.edge(mirror + 1)) throw fail();
  }
}

comparison comparison_for(dtype data, dtype edges) {
  if (is_float(data) || is_float(edges)) return comparison::as_float64;
  if (data != dtype::uint64 && edges != dtype::uint64) return comparison::as_int64;
  return is_signed_integer(data) || is_signed_integer(edges) ? comparison::as_float64 : comparison::as_uint64;
}

listed_axis make_listed_axis(call& running, const array_view& edges, dtype data) {
  require_rank(edges, "edges", 1);
  if (edges.size() < 2)
    throw value_error("edges has " + std::to_string(edges.size()) + " elements, but a bin needs 2");
  running.admit(edges, "edges");
  auto* const keys = static_cast<uint64_t*>(running.scratch(8 * edges.size()));
  const comparison how = comparison_for(data, edges.type());
  running.for_each(edges.size(), edge_keys_task{line_of(edges), how, keys, running.shared_fault()});
  return {edges.size() - 1, keys, how};
}

}  // namespace

even_axis make_even_axis(const even_bins& bins, dtype usual_edge_type) {
  const default_float_mode mode;
  even_axis axis{bins.count, bins.low, bins.high, 0, bins.step_type, bins.edge_type.value_or(usual_edge_type),
                 {},         {}};
  const std::string range = "[" + text_of(bins.low) + ", " + text_of(bins.high) + "]";
  if (axis.bins < 1 || axis.bins > max_job_elements) {
    throw value_error("the number of bins is " + std::to_string(axis.bins) + ", but must be from 1 to 2^40");
  }
  if (!std::isfinite(axis.low) || !std::isfinite(axis.high))
    throw value_error("the range " + range + " is not finite");
  if (axis.low > axis.high)
    throw value_error("the range " + range + " is reversed; put the lower limit first");
  if (!is_float(axis.edge_type))
    throw type_error("edge_type must be a float type, not " + text_of(axis.edge_type));
  if (axis.step_type < dtype::float32)
    throw type_error("step_type must be float32 or float64, not " + text_of(axis.step_type));

  const auto set_step = [&]<class Real>(Real) {
    const Real widening = axis.low == axis.high ? 0.5 : 0;
    const Real low = static_cast<Real>(axis.low) - widening;
    const Real high = widening != 0 ? static_cast<Real>(axis.high) + widening : static_cast<Real>(axis.high);
    axis.low = low;
    axis.high = high;
    axis.step = (high - low) / static_cast<Real>(axis.bins);
  };
  axis.step_type == dtype::float32 ? set_step(float{}) : set_step(double{});
  require_increasing(axis, range);
  axis.float32_guess = make_guess<float>(axis);
  axis.float64_guess = make_guess<double>(axis);
  return axis;
}

job describe_histogram(call& running, std::span<const array_view> coordinates, std::span<const axis> axes,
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
  if (weights) {
    require_shape(*weights, "weights", coordinates[0].shape());
    running.admit(*weights, "weights");
    work.values.source = line_of(*weights);
  }
  work.keys.kind = key_kind::axes;
  for (const array_view& along : coordinates) {
    require_shape(along, "an array of coordinates", coordinates[0].shape());
    running.admit(along, "the coordinates");
    const axis& bins = axes[work.keys.axis_count];
    job_axis& added = work.keys.axes[work.keys.axis_count++];
    added.coordinates = line_of(along);
    added.keeps_outside = keeps_outside;
    added.is_even = std::holds_alternative<even_bins>(bins);
    if (added.is_even) {
      added.even = make_even_axis(std::get<even_bins>(bins), dtype::float64);
    } else {
      added.listed = make_listed_axis(running, std::get<listed_bins>(bins).edges, along.type());
    }
    if (added.slots() > max_job_elements / work.keys.size)
      throw value_error("the histogram has more bins than the limit of 2^40");
    work.keys.size *= added.slots();
  }
  return work;
}

}  // namespace samebits::detail

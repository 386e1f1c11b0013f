#include "api/edges.hpp"

#include <algorithm>
#include <cmath>

#include "api/call.hpp"
#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/front_end.hpp"

namespace samebits {
namespace detail {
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
  // before. So does a 64-bit integer on its way in.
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

}  // namespace

even_axis make_even_axis(const even_bins& bins, dtype edge_type) {
  const default_float_mode mode;
  even_axis axis{bins.count, bins.low, bins.high, 0, bins.step_type, bins.edge_type.value_or(edge_type),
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

std::optional<even_bins> find_even_bins(std::span<const double> edges, double low, double high,
                                        dtype edge_type) {
  const default_float_mode mode;
  for (const dtype step_type : {dtype::float64, dtype::float32}) {
    const even_bins bins{std::ssize(edges) - 1, low, high, edge_type, step_type};
    try {
      const even_axis axis = make_even_axis(bins, edge_type);
      int64_t same = 0;
      while (same <= axis.bins && axis.edge(same) == edges[same]) ++same;
      if (same > axis.bins) return bins;
    } catch (const value_error&) {
      // No even bins of these types span that range.
    }
  }
  return std::nullopt;
}

void write_edges(const context& where, const even_bins& bins, const mutable_array_view& out) {
  call(where).for_each(out.size(), even_edges_task{make_even_axis(bins, dtype::float64), line_of(out)});
}

axis place_edges(const context& where, const array_view& on_host, double low, double high,
                 const mutable_array_view& out) {
  const call running(where);
  const dtype type = on_host.type();
  const column given = line_of(on_host);
  std::vector<double> edges(on_host.size());
  bool all_exact = true;
  for (int64_t number = 0; number < on_host.size(); ++number) {
    const auto [nearest, rest] = split_at_float64(load_at(given, {0, number, 0}), type);
    edges[number] = nearest;
    all_exact = all_exact && rest == 0;
  }
  const std::optional<even_bins> even =
      all_exact ? find_even_bins(edges, low, high, usual_edge_type(type)) : std::nullopt;
  // A GPU computes even edges itself: a copy from the host could wait, and no CUDA graph could hold it.
  if (even && where.is_cuda()) {
    write_edges(where, *even, out);
  } else {
    running.device().copy_from_host(out.data(), on_host.data(), on_host.size() * size_of(type));
  }
  return even ? axis{*even} : axis{listed_bins{out}};
}

}  // namespace detail

std::vector<double> histogram_edges(const even_bins& bins, dtype data) {
  const detail::even_axis even = detail::make_even_axis(bins, detail::usual_edge_type(data));
  const detail::default_float_mode mode;
  std::vector<double> edges(even.bins + 1);
  for (std::int64_t number = 0; number <= even.bins; ++number) edges[number] = even.edge(number);
  return edges;
}

}  // namespace samebits

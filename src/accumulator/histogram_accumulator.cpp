#include <cmath>

#include "accumulator/contents.hpp"
#include "accumulator/exact_totals.hpp"
#include "accumulator/upload.hpp"
#include "api/axis_keys.hpp"
#include "api/checks.hpp"
#include "api/edges.hpp"
#include "api/run_job.hpp"

namespace samebits {
namespace {

using namespace detail;

std::optional<even_bins> as_even_bins(const std::vector<double>& edges) {
  const auto even = find_even_bins(edges, edges.front(), edges.back(), dtype::float64);
  return even ? even : find_even_bins(edges, edges.front(), edges.back(), dtype::float32);
}

void prepare_axes(accumulator_contents& contents) {
  if (!contents.axes.empty()) return;
  std::vector<axis> axes;
  for (const std::vector<double>& edges : contents.description.edges) {
    if (const std::optional<even_bins> even = as_even_bins(edges)) {
      axes.emplace_back(*even);
    } else {
      axes.emplace_back(
          listed_bins{contents.listed_edges.emplace_back(buffer::from_host(contents.where, edges))});
    }
  }
  contents.axes = std::move(axes);
}

// The same bounds for the terms' squares, in float64's units. Squares too large for it only set a flag.
total_bounds bounds_of_squares(const total_bounds& roots, total_kind roots_of) {
  if (roots.all_zero()) return roots;
  const sum_scale scale = scale_of(total_kind::float64_sum);
  const int offset = 2 * scale_of(roots_of).unit_exponent - scale.unit_exponent;
  const int high = std::clamp(2 * roots.high + offset, 1, scale.value_bits);
  return {std::clamp(2 * roots.low + offset, 0, high - 1), high, roots.terms};
}

growing_table totals_of_batch(const accumulator_contents& contents, call& running, job& work,
                              const total_bounds& bounds) {
  growing_table batch(contents.where, {work.total.kind}, work.bins(), bounds.window());
  running.count_as_scratch(batch.bytes());
  batch.make_room(bounds);
  batch.run(running, work);
  return batch;
}

// The batch's own tables come between, because either job may fail, and because their units may differ from
// the histogram's.
void fill_with_weights(accumulator_contents& contents, call& running, job& work, const array_view& weights) {
  set_total(work, spec_of(reduction::sum), false);
  const total_bounds bounds =
      bounds_of_values(running, {work.total.kind}, work.bins(), weights, weights.size());
  const total_bounds square_bounds = bounds_of_squares(bounds, work.total.kind);
  std::vector<growing_table> batch{totals_of_batch(contents, running, work, bounds)};
  work.total = {total_kind::float64_sum, term_kind::rounded_square};
  batch.push_back(totals_of_batch(contents, running, work, square_bounds));
  running.end();
  contents.merge_weights(batch);
}

void fill_with_ones(accumulator_contents& contents, call& running, job& work) {
  set_total(work, spec_of(reduction::count), false);
  const total_bounds bounds = bounds_of_counts(work.shape.length);
  if (contents.weighted()) {
    const growing_table batch = totals_of_batch(contents, running, work, bounds);
    running.end();
    contents.merge_weights({&batch, 1});
  } else {
    contents.tables.front().make_room(bounds);
    contents.tables.front().run(running, work);
    running.end();
  }
}

}  // namespace

histogram_accumulator::histogram_accumulator(accumulator_contents&& contents)
    : basic_accumulator(std::move(contents)) {}

histogram_accumulator::histogram_accumulator(const context& where, std::vector<std::vector<double>> edges)
    : histogram_accumulator(accumulator_contents(where, describe_edges(std::move(edges)))) {}

const std::vector<std::vector<double>>& histogram_accumulator::edges() const {
  return contents_->description.edges;
}

bool histogram_accumulator::weighted() const { return contents_->weighted(); }

void histogram_accumulator::fill(std::span<const array_view> coordinates,
                                 const std::optional<array_view>& weights) {
  prepare_axes(*contents_);
  call running(where());
  std::vector<array_view> places;
  for (const array_view& along : coordinates) places.push_back(on_device(running, along, "the coordinates"));
  std::optional<array_view> placed_weights;
  if (weights) placed_weights = on_device(running, *weights, "weights");

  running.borrow(contents_->scratch);
  job work = histogram_job(running, places, contents_->axes, placed_weights, true);
  if (placed_weights) {
    fill_with_weights(*contents_, running, work, *placed_weights);
  } else {
    fill_with_ones(*contents_, running, work);
  }
}

extents histogram_accumulator::result_shape(const histogram_result_options& options) const {
  extents slots;
  for (const int64_t bins : shape()) slots.push_back(bins + (options.outside ? outside_slots : 0));
  return slots;
}

void histogram_accumulator::result(const mutable_array_view& out,
                                   const histogram_result_options& options) const {
  require_shape(out, "out", result_shape(options));
  contents_->finish({&contents_->tables.front(), 1}, out, !options.outside);
}

buffer histogram_accumulator::result(const histogram_result_options& options) const {
  buffer out(where(), weighted() ? dtype::float64 : dtype::int64, result_shape(options));
  result(out, options);
  return out;
}

void histogram_accumulator::squared_weights(const mutable_array_view& out,
                                            const histogram_result_options& options) const {
  require_shape(out, "out", result_shape(options));
  contents_->finish({&contents_->tables.back(), 1}, out, !options.outside);
}

buffer histogram_accumulator::squared_weights(const histogram_result_options& options) const {
  buffer out(where(), dtype::float64, result_shape(options));
  squared_weights(out, options);
  return out;
}

exact_totals histogram_accumulator::exact(const histogram_result_options& options) const {
  return exact_totals_of(*contents_, !options.outside);
}

}  // namespace samebits

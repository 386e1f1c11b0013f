#include "api/products.hpp"

#include "cpu/products/products.hpp"

namespace samebits::detail {
namespace {

bool can_meet_bad_index(const job& work) { return work.keys.kind == key_kind::index && !work.keys.drop_bad; }

// The same elements, all along the length.
column as_line(column from) {
  from.ends[0] = 0;
  from.ends[1] = from.ends[2];
  extents shape;
  extents strides;
  for (int axis = 0; axis < from.ends[1]; ++axis) {
    shape.push_back(from.extents[axis]);
    strides.push_back(from.strides[axis]);
  }
  return line_of({from.data, from.type, shape, strides});
}

// Back ends group slices by an aligned index. Any other job becomes a line whose keys are its bins.
product_job as_line_of_bins(call& running, const product_job& given) {
  const job& work = given.work;
  const int64_t elements = work.shape.elements();
  const bool gathers = work.terms.gather.slices.present;
  const list_bins_task listing{
      work,
      line_of(running.scratch_array(work.bins() <= INT32_MAX ? dtype::int32 : dtype::int64, {elements})),
      gathers ? line_of(running.scratch_array(given.values().type, {elements})) : column{}};
  running.for_each(elements, listing);

  product_job line = given;
  line.work.shape = {1, elements, 1};
  line.work.keys = {.kind = key_kind::index, .size = work.bins(), .index = listing.bins, .drop_bad = true};
  line.work.terms.gather = {};
  line.work.terms.values = gathers ? listing.values : as_line(given.values());
  if (given.weights.present) line.weights = as_line(given.weights);
  line.weights_per_slice = given.weights.present;
  return line;
}

void run_products(call& running, product_job& given) {
  job& work = given.work;
  if (!running.has_elements(work)) return running.run(work);
  if (can_meet_bad_index(work)) running.shared_fault();
  work.finish.fault = running.fault();
  // Kept totals must not change if an index is bad. The CPU checks a key for each slice as it reads them.
  const bool is_checked_later = running.device().device() < 0 && work.keys.index_per_slice;
  if (work.finish.keeps() && can_meet_bad_index(work) && !is_checked_later) {
    const check_indices_task check = checking_indices(work);
    running.for_each(check.indexed.elements(), check);
  }
  const bool is_grouped =
      work.keys.kind == key_kind::none || (work.keys.index_per_slice && work.keys.index.aligned);
  const auto publish = [&] {
    if (can_meet_bad_index(work)) running.for_each(1, publish_fault_task{work});
  };
  if (is_grouped || work.finish.keeps()) {
    running.run(given);
    return publish();
  }
  const product_job line = as_line_of_bins(running, given);
  // At once, or a kernel that saw the fault would describe it by the line's keys and not by the caller's.
  publish();
  running.run(line);
}

}  // namespace

const reduction_row& row_for(reduction reduce, bool has_weights, int64_t ddof) {
  const reduction_row& row = row_of(reduce);
  if (ddof < 0) throw value_error("ddof is " + std::to_string(ddof) + ", but must not be negative");
  if (ddof != 0 && !is_spread(row.finish))
    throw value_error("ddof applies to var and std, not to " + std::string(row.name));
  if (!has_weights) return row;
  const auto number = static_cast<std::size_t>(reduce);
  if (number >= std::size(weighted_rows))
    throw value_error("weights apply to sum and mean, not to " + std::string(row.name));
  return weighted_rows[number];
}

array_view spread_weights(const array_view& weights, std::string_view name, const extents& shape,
                          const extents& reduced) {
  extents along;
  axis_set is_reduced;
  for (const int64_t axis : reduced) {
    along.push_back(shape[static_cast<int>(axis)]);
    is_reduced.set(axis);
  }
  extents strides;
  bool has_every_axis = weights.rank() == shape.size();
  for (int axis = 0; axis < shape.size(); ++axis) {
    const bool is_shared = has_every_axis && weights.shape()[axis] == 1;
    has_every_axis =
        has_every_axis && (weights.shape()[axis] == shape[axis] || (is_shared && !is_reduced[axis]));
    strides.push_back(has_every_axis && !is_shared ? weights.strides()[axis] : 0);
  }
  if (has_every_axis) return {weights.data(), weights.type(), shape, strides};
  if (weights.shape() != along) {
    throw value_error(std::string(name) + " has shape " + text_of(weights.shape()) +
                      ", but must have shape " + text_of(along) +
                      (along == shape ? "" : " or " + text_of(shape)));
  }
  // As in numpy.average, the weights' axes are the reduced ones in the order that the caller named them.
  for (int axis = 0; axis < shape.size(); ++axis) strides[axis] = 0;
  for (int own = 0; own < along.size(); ++own)
    strides[static_cast<int>(reduced[own])] = along[own] == 1 ? 0 : weights.strides()[own];
  return {weights.data(), weights.type(), shape, strides};
}

extents dot_axes(const array_view& a, const array_view& b, const dot_options& options) {
  if (options.axes) return *options.axes;
  if (a.rank() == 1 && b.rank() == 1) return {0};
  throw value_error("a has shape " + text_of(a.shape()) + " and b has shape " + text_of(b.shape()) +
                    ", but dot is never a matrix product; pass 1-D arrays, or name the axis to sum along");
}

product_job product_job_for(const job& work, const reduction_row& row, bool skip_nan, int64_t ddof) {
  product_job given{
      .work = work, .sums_factors = row.keeps(total_of::sum) || row.keeps(total_of::weights), .ddof = ddof};
  given.work.terms.skip_nan = skip_nan && is_float(work.terms.values.type);
  return given;
}

void set_weights(product_job& given, const array_view& weights, const axis_groups& groups) {
  given.weights = make_column(weights, groups);
  given.weights_per_slice = true;
  for (const int group : {0, 2}) {
    for (const int64_t axis : groups[group]) {
      const auto at = static_cast<int>(axis);
      if (weights.shape()[at] > 1 && weights.strides()[at] != 0) given.weights_per_slice = false;
    }
  }
}

void multiply_into_output(call& running, product_job& given, const reduction_row& row,
                          const result_options& options) {
  const dtype out = running.out().type();
  given.work.finish =
      finish_for(row, type_of_products(given.values().type, given.factors().type), out, options);
  running.deliver(!is_float(out), options.accumulate, [&](std::byte* results) {
    given.work.finish.out.data = results;
    run_products(running, given);
  });
}

void scatter_into_output(call& running, job& work, const array_view& values, const scatter_options& options) {
  const reduction_row& row = row_for(options.reduce, options.weights.has_value(), options.ddof);
  const result_options wanted{options.accumulate, options.fill, options.skip_nan};
  if (!row.multiplies()) return reduce_into_output(running, work, options.reduce, wanted);
  product_job given = product_job_for(work, row, options.skip_nan, options.ddof);
  if (options.weights) {
    running.admit(*options.weights, "weights");
    const int axis = checked_axis(options.axis, values.rank());
    extents shape = values.shape();
    shape[axis] = work.shape.length;
    set_weights(given, spread_weights(*options.weights, "weights", shape, {axis}),
                groups_around(axis, values.rank()));
  }
  multiply_into_output(running, given, row, wanted);
}

void multiply_into_tables(call& running, product_job& given, const product_tables& tables) {
  given.work.finish = job_finish(tables.factors);
  given.kept = tables;
  given.sums_factors = true;
  run_products(running, given);
}

void round_tables(call& running, const product_tables& tables, dtype values, dtype factors,
                  const job_finish& finish, int64_t ddof) {
  product_job given{.weights = {.type = factors, .present = true}, .ddof = ddof, .kept = tables};
  given.work.terms.values.type = values;
  given.work.finish = finish;
  // A GPU has a thread for each long division. The CPU avoids most of them.
  if (running.device().device() < 0) return cpu::round_kept_bins(given);
  running.for_each(tables.factors.bins,
                   finish_products_task{tables, finish, given.factor_unit(), given.product_unit(), ddof});
}

}  // namespace samebits::detail

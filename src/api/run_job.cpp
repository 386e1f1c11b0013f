#include "api/run_job.hpp"

#include "api/checks.hpp"
#include "api/columns.hpp"

namespace samebits::detail {
namespace {

converted empty_result(const reduction_spec& spec, dtype out) {
  switch (spec.empty) {
    case empty_value::nan:
      return {format_of(out).canonical_nan(), true};
    case empty_value::identity:
      return {total_for(spec.totals[0], out).code.decode(0), true};
    case empty_value::minus_one:
      return convert(UINT64_MAX, dtype::int64, out);
    case empty_value::zero:
      break;
  }
  return {0, true};
}

converted checked_fill(const scalar& fill, dtype out) {
  const converted found = convert(fill.bits(), fill.type(), out);
  if (found.fits) return found;
  throw value_error("fill is " + text_of(to_double(fill.bits(), fill.type())) + ", which " + text_of(out) +
                    " cannot hold");
}

// Value and position share a word if they can. Otherwise a first job finds each bin's winning value.
void find_winners_if_needed(call& running, job& work) {
  job_total& total = work.total;
  if (total.term != term_kind::value_and_position) return;
  if (size_of(total.code.type) <= 4 && work.shape.length < UINT32_MAX) return;
  if (running.finds_any_positions(work)) return;
  const total_kind kind = size_of(total.code.type) <= 4 ? total_kind::fold32 : total_kind::fold64;
  job finding = work;
  finding.total = {kind, term_kind::value, false, total.code};
  finding.finish = job_finish(running.scratch_table(work.bins(), full_layout(finding.total)));
  running.run(finding);
  work.terms.winners = finding.finish.table.words;
  total.term = term_kind::position_of_winner;
  total.code.position_bits = 64;
}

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

// A GPU gathers products by slice, which needs an aligned index with a key for each slice. A job with any
// other index becomes a line whose keys are its bins.
void group_by_bin_if_needed(call& running, job& work) {
  if (!work.multiplies() || running.device().device() < 0 || !call::has_elements(work) ||
      (work.keys.index_per_slice && work.keys.index.aligned))
    return;
  const int64_t elements = work.shape.elements();
  const bool gathers = work.terms.gather.slices.present;
  work.finish.fault = running.shared_fault();
  const list_bins_task listing{
      work,
      line_of(running.scratch_array(work.bins() <= INT32_MAX ? dtype::int32 : dtype::int64, {elements})),
      gathers ? line_of(running.scratch_array(work.terms.values.type, {elements})) : column{}};
  running.for_each(elements, listing);
  // At once, so that the message has the caller's index and not the line's keys.
  running.for_each(1, publish_fault_task{work});

  work.keys = {.kind = key_kind::index, .size = work.bins(), .index = listing.bins, .drop_bad = true};
  work.shape = {1, elements, 1};
  work.terms.gather = {};
  work.terms.values = gathers ? listing.values : as_line(work.terms.values);
  if (work.has_weights()) work.terms.weights = as_line(work.terms.weights);
}

}  // namespace

const reduction_spec& spec_of(reduction reduce) {
  const auto number = static_cast<std::size_t>(reduce);
  if (number >= std::size(reduction_specs)) throw value_error("reduce is not one of the reductions");
  return reduction_specs[number];
}

const reduction_spec& spec_for(reduction reduce, bool has_weights, int64_t ddof) {
  const reduction_spec& spec = spec_of(reduce);
  if (ddof < 0) throw value_error("ddof is " + std::to_string(ddof) + ", but must not be negative");
  if (ddof != 0 && !is_spread(spec.finish))
    throw value_error("ddof applies to var and std, not to " + std::string(spec.name));
  if (!has_weights) return spec;
  const auto number = static_cast<std::size_t>(reduce);
  if (number >= std::size(weighted_specs))
    throw value_error("weights apply to sum and mean, not to " + std::string(spec.name));
  return weighted_specs[number];
}

void set_total(job& work, const reduction_spec& spec, bool skip_nan) {
  column& values = work.terms.values;
  if (spec.takes == value_types::integers && is_float(values.type)) {
    throw type_error("the reduction \"" + std::string(spec.name) + "\" needs integers or bool, not " +
                     text_of(values.type));
  }
  work.total =
      total_for(spec, values.type, (spec.keeps(total_of::products) ? work.terms.weights : values).type);
  work.terms.skip_nan = skip_nan && values.present && is_float(values.type);
  if (!spec.reads_values()) values.present = work.terms.skip_nan;
}

job_finish finish_for(const reduction_spec& spec, dtype values, dtype out, const result_options& options) {
  const dtype usual = spec.result_type(values);
  const bool loses_fraction = is_float(usual) && !is_float(out);
  const bool needs_integer = spec.may_give == value_types::integers && is_float(out);
  if (loses_fraction || needs_integer || (out == dtype::boolean && usual != dtype::boolean)) {
    throw type_error("the " + std::string(spec.name) + " of " + text_of(values) + " cannot be stored as " +
                     text_of(out) + "; use " + text_of(usual) + " or another " +
                     (is_float(usual) ? "float" : "integer") + " type");
  }
  if (options.accumulate && (options.fill || !spec.accumulates))
    throw value_error("accumulate cannot be combined with " + std::string(options.fill ? "fill" : spec.name));
  return {spec.finish,
          {.type = out,
           .accumulate = options.accumulate,
           .skips_old_nan = options.skip_nan,
           .has_fill = options.fill.has_value(),
           .empty = options.fill ? checked_fill(*options.fill, out) : empty_result(spec, out),
           .ddof = options.ddof}};
}

bool may_overflow(const reduction_spec& spec, dtype values, dtype out, int64_t length, bool accumulate) {
  if (is_float(out)) return false;
  if (spec.reaches == result_size::all_products) return true;
  if (spec.reaches == result_size::value) return out != values;
  const bool goes_negative = spec.empty == empty_value::minus_one ||
                             (spec.reaches == result_size::all_values && is_signed_integer(values));
  if (accumulate || size_of(out) < 8 || (out == dtype::uint64 && goes_negative)) return true;
  // Short sums of narrow integers cannot fill 63 bits.
  return spec.reaches == result_size::all_values && 8 * size_of(values) + 1 + bit_width(length) > 63;
}

void run_into_output(call& running, job& work, const reduction_spec& spec, const result_options& options) {
  const product_format& types = work.total.products;
  const dtype values =
      work.has_weights() ? type_of_products(types.value, types.factor) : work.terms.values.type;
  const dtype out = running.out().type();
  work.finish = finish_for(spec, values, out, options);
  // An empty bin and one that holds the values' identity have the same word, but not in another type.
  const bool changes_identity = spec.empty == empty_value::identity && out != values;
  if (spec.reads_values() && (!work.finish.only_stores() || changes_identity)) work.total.counted = true;
  find_winners_if_needed(running, work);
  if (options.accumulate && running.accumulate_in_place(work)) return;
  running.deliver(may_overflow(spec, values, out, work.shape.length, options.accumulate), options.accumulate,
                  [&](std::byte* results) {
                    work.finish.out.data = results;
                    group_by_bin_if_needed(running, work);
                    running.run(work);
                  });
}

void reduce_into_output(call& running, job& work, const reduction_spec& spec, const result_options& options) {
  set_total(work, spec, options.skip_nan);
  run_into_output(running, work, spec, options);
}

}  // namespace samebits::detail

#include "api/run_job.hpp"

#include "api/checks.hpp"

namespace samebits::detail {
namespace {

converted empty_result(const reduction_row& row, dtype out) {
  switch (row.empty) {
    case empty_value::nan:
      return {format_of(out).canonical_nan(), true};
    case empty_value::identity:
      return {total_for(row.totals[0], out).code.decode(0), true};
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

// Runs one of a job's totals into a new table.
bin_table table_of(call& running, job work, const job_total& total) {
  work.totals = {{total}};
  work.finish = job_finish(running.scratch_table(work.bins(), full_layout(total)));
  running.run(work);
  return work.finish.table;
}

// Value and position share a word if they can. Otherwise a first job finds each bin's winning value.
void find_winners_if_needed(call& running, job& work) {
  job_total& total = work.total();
  if (total.term != term_kind::value_and_position) return;
  if (size_of(total.code.type) <= 4 && work.shape.length < UINT32_MAX) return;
  if (running.finds_any_positions(work)) return;
  const total_kind kind = size_of(total.code.type) <= 4 ? total_kind::fold32 : total_kind::fold64;
  work.terms.winners = table_of(running, work, {kind, term_kind::value, false, total.code}).words;
  total.term = term_kind::position_of_winner;
  total.code.position_bits = 64;
}

// A row may keep several totals. Each then fills a table, and its finish combines them.
void run_totals(call& running, job& work) {
  if (work.totals.count == 1 || work.shape.elements() == 0) return running.run(work);
  finish_tables_task combine{{work.totals, {}}, work.finish};
  combine.finish.fault = running.shared_fault();
  for (int number = 0; number < work.totals.count; ++number)
    combine.tables.of[number] = table_of(running, work, work.totals.each[number]);
  running.for_each(work.bins(), combine);
}

}  // namespace

const reduction_row& row_of(reduction reduce) {
  const auto number = static_cast<std::size_t>(reduce);
  if (number >= std::size(reduction_rows)) throw value_error("reduce is not one of the reductions");
  return reduction_rows[number];
}

void set_totals(job& work, const reduction_row& row, bool skip_nan) {
  column& values = work.terms.values;
  if (row.takes == value_types::integers && is_float(values.type)) {
    throw type_error("the reduction \"" + std::string(row.name) + "\" needs integers or bool, not " +
                     text_of(values.type));
  }
  work.totals = totals_for(row, values.type);
  work.terms.skip_nan = skip_nan && values.present && is_float(values.type);
  if (!row.reads_values()) values.present = work.terms.skip_nan;
}

job_finish finish_for(const reduction_row& row, dtype values, dtype out, const result_options& options) {
  const dtype usual = row.result_type(values);
  const bool loses_fraction = is_float(usual) && !is_float(out);
  const bool needs_integer = row.may_give == value_types::integers && is_float(out);
  if (loses_fraction || needs_integer || (out == dtype::boolean && usual != dtype::boolean)) {
    throw type_error("the " + std::string(row.name) + " of " + text_of(values) + " cannot be stored as " +
                     text_of(out) + "; use " + text_of(usual) + " or another " +
                     (is_float(usual) ? "float" : "integer") + " type");
  }
  if (options.accumulate && (options.fill || !row.accumulates))
    throw value_error("accumulate cannot be combined with " + std::string(options.fill ? "fill" : row.name));
  return {row.finish,
          {.type = out,
           .accumulate = options.accumulate,
           .skips_old_nan = options.skip_nan,
           .has_fill = options.fill.has_value(),
           .empty = options.fill ? checked_fill(*options.fill, out) : empty_result(row, out)}};
}

bool may_overflow(const reduction_row& row, dtype values, dtype out, int64_t length, bool accumulate) {
  if (is_float(out)) return false;
  if (row.reaches == result_size::all_products) return true;
  if (row.reaches == result_size::value) return out != values;
  const bool goes_negative = row.empty == empty_value::minus_one ||
                             (row.reaches == result_size::all_values && is_signed_integer(values));
  if (accumulate || size_of(out) < 8 || (out == dtype::uint64 && goes_negative)) return true;
  // Short sums of narrow integers cannot fill 63 bits.
  return row.reaches == result_size::all_values && 8 * size_of(values) + 1 + bit_width(length) > 63;
}

void run_into_output(call& running, job& work, const reduction_row& row, const result_options& options) {
  const dtype values = work.terms.values.type;
  const dtype out = running.out().type();
  work.finish = finish_for(row, values, out, options);
  // An empty bin and one that holds the values' identity have the same word, but not in another type.
  const bool changes_identity = row.empty == empty_value::identity && out != values;
  if (row.reads_values() && (!work.finish.only_stores() || changes_identity)) work.total().counted = true;
  find_winners_if_needed(running, work);
  if (options.accumulate && running.accumulate_in_place(work)) return;
  running.deliver(may_overflow(row, values, out, work.shape.length, options.accumulate), options.accumulate,
                  [&](std::byte* results) {
                    work.finish.out.data = results;
                    run_totals(running, work);
                  });
}

void reduce_into_output(call& running, job& work, reduction reduce, const result_options& options) {
  const reduction_row& row = row_of(reduce);
  set_totals(work, row, options.skip_nan);
  run_into_output(running, work, row, options);
}

}  // namespace samebits::detail

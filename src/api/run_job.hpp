// The totals and finish of a job whose shape, keys and values are set, from the row of its reduction.
#pragma once

#include <optional>

#include "api/call.hpp"
#include "samebits/reduction.hpp"
#include "samebits/scalar.hpp"

namespace samebits::detail {

struct result_options {
  bool accumulate = false;
  std::optional<scalar> fill = std::nullopt;
  bool skip_nan = false;
};

// Throws value_error for a number that names no reduction.
const reduction_row& row_of(reduction reduce);

// Sets the totals for the job's values, and checks that the reduction takes their type.
void set_totals(job& work, const reduction_row& row, bool skip_nan);

// Throws type_error if the reduction's results cannot be stored as `out`. The finish has no array yet.
job_finish finish_for(const reduction_row& row, dtype values, dtype out, const result_options& options = {});

// Whether some `length` values could give a result that does not fit `out`.
bool may_overflow(const reduction_row& row, dtype values, dtype out, int64_t length, bool accumulate = false);

// Runs a job whose totals are set into the call's output.
void run_into_output(call& running, job& work, const reduction_row& row, const result_options& options);

// Both steps.
void reduce_into_output(call& running, job& work, reduction reduce, const result_options& options);

}  // namespace samebits::detail

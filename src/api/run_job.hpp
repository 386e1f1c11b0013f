// The total and finish of a job whose shape, keys and values are set, from the spec of its reduction.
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
  int64_t ddof = 0;
};

// Throws value_error for a number that names no reduction.
const reduction_spec& spec_of(reduction reduce);

// Also for a reduction that takes no weights, and for a ddof that it cannot have.
const reduction_spec& spec_for(reduction reduce, bool has_weights, int64_t ddof = 0);

// Sets the total for the job's values and any weights, and checks that the reduction takes their type.
void set_total(job& work, const reduction_spec& spec, bool skip_nan);

// Throws type_error if the reduction's results cannot be stored as `out`. The finish has no array yet.
job_finish finish_for(const reduction_spec& spec, dtype values, dtype out,
                      const result_options& options = {});

// Whether some `length` values could give a result that does not fit `out`.
bool may_overflow(const reduction_spec& spec, dtype values, dtype out, int64_t length,
                  bool accumulate = false);

// Runs a job whose total is set into the call's output.
void run_into_output(call& running, job& work, const reduction_spec& spec, const result_options& options);

// set_total, and then run_into_output.
void reduce_into_output(call& running, job& work, const reduction_spec& spec, const result_options& options);

}  // namespace samebits::detail

// The operation and result of a job, once its shape, keys and source are set.
#pragma once

#include <optional>

#include "api/call.hpp"
#include "samebits/scalar.hpp"

namespace samebits::detail {

struct result_options {
  bool accumulate = false;
  std::optional<scalar> fill = std::nullopt;
  bool skip_nan = false;
};

// Chooses the family of bins for the job's source, and checks that the operation suits its type.
void set_operation(job& work, reduction reduce, bool skip_nan);

// Throws type_error if results of this operation cannot be stored as `out`.
void check_result_type(reduction reduce, dtype values, dtype out);

// Sets the operation, checks it against the call's output, and runs the job into that.
void reduce_into_output(call& running, job& work, reduction reduce, const result_options& options);

// Whether some `length` values could give a result that does not fit `out`.
bool may_overflow(reduction reduce, dtype values, dtype out, int64_t length, bool accumulate = false);

}  // namespace samebits::detail

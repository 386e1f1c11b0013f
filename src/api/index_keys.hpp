// The shape, keys and values of a job whose keys are an index array.
#pragma once

#include "api/call.hpp"
#include "api/describe.hpp"

namespace samebits::detail {

// Checks the arguments, and admits them to the call. Of the options it reads axis, gather and on_bad_index.
job scatter_job(const call& running, const array_view& values, const given_index& index, int64_t size,
                const scatter_options& options);

// Runs such a job, with the options that made it.
void scatter_into_output(call& running, job& work, const array_view& values, const scatter_options& options);

}  // namespace samebits::detail

// The shape and keys of a job whose keys are axes over coordinates.
#pragma once

#include <span>

#include "api/call.hpp"
#include "samebits/histogram.hpp"

namespace samebits::detail {

// Checks the arguments, and admits them to the call. With `keeps_outside`, see job_axis.
job histogram_job(call& running, std::span<const array_view> coordinates, std::span<const axis> axes,
                  const std::optional<array_view>& weights, bool keeps_outside = false);

}  // namespace samebits::detail

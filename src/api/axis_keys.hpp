// The shape and keys of a job whose keys are axes over coordinates.
#pragma once

#include <span>

#include "api/call.hpp"
#include "samebits/histogram.hpp"

namespace samebits::detail {

// Checks the range, and that the edges increase. `usual_edge_type` applies if the bins name none.
even_axis make_even_axis(const even_bins& bins, dtype usual_edge_type);

// Checks the arguments, and admits them to the call. With `keeps_outside`, see job_axis.
job describe_histogram(call& running, std::span<const array_view> coordinates, std::span<const axis> axes,
                       const std::optional<array_view>& weights, bool keeps_outside = false);

}  // namespace samebits::detail

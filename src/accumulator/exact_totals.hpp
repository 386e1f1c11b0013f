// Turns an accumulator's tables into the public exact_totals.
#pragma once

#include "accumulator/contents.hpp"

namespace samebits::detail {

// Waits for the context. With `cropped`, a histogram's outside slots are left out.
exact_totals exact_totals_of(const accumulator_contents& contents, bool cropped = false);

}  // namespace samebits::detail

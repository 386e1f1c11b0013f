// Refuses totals that no values could have given. A checksum shows only that they arrived as they were sent.
#pragma once

#include "accumulator/contents.hpp"
#include "core/finish/product_totals.hpp"

namespace samebits::detail {

// These throw value_error. The tables are in host memory, and in their one spelling.
void require_possible_totals(const accumulator_description& description,
                             std::span<const growing_table> tables);

// For a count, the sum of the values and the sum of their squares.
void require_possible_spread(limb_totals totals);

}  // namespace samebits::detail

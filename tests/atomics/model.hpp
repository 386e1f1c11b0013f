// What the operations should do, in ordinary arithmetic on one thread.
#pragma once

#include "support/oracle.hpp"
#include "trials.hpp"

namespace samebits::test {

// An integer wraps into its type.
element_bits encode(long double value, dtype type);

element_bits after(element_bits old, const step& next, dtype type);

// Arithmetic promises a NaN, but not which one.
element_bits with_one_nan(element_bits bits, dtype type);

// The operations that the type has.
std::vector<action> actions_of(dtype type);

// Whether the steps on one variable, taken in some order, return those values and leave that one.
bool has_valid_order(const operation_trial& trial, const operation_outcome& outcome, int variable);

}  // namespace samebits::test

// Finds the atomics whose outcome depends on the order in which threads arrive.
#pragma once

#include "ptx/addresses.hpp"
#include "ptx/causes.hpp"

namespace samebits::ptx {

// Integer sums, minima, maxima and flags end the same in any order, and are left out. So are locks
// themselves.
std::vector<finding_at> order_dependent_atomics(const program& code, const addresses& memory);

// Whether the function itself has an instruction that might be among them.
bool has_atomics(const function& code);
bool has_float_adds(const function& code);

}  // namespace samebits::ptx

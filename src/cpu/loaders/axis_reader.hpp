// The keys of a histogram's elements.
#pragma once

#include "cpu/loaders/element_box.hpp"

namespace samebits::detail::cpu {

// For at most 2^31 keys. An element that is in no bin gets `dropped`, which must be no_key with several axes.
void read_axis_keys(const job_keys& axes, const element_box& box, lookahead& ahead, uint32_t dropped,
                    uint32_t* keys);

}  // namespace samebits::detail::cpu

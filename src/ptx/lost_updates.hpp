// The rewrite for `samebits check`. A store that completes an update becomes an exchange, and if what comes
// back is not what the thread loaded, another thread's update has just been lost.
#pragma once

#include "ptx/causes.hpp"
#include "ptx/editor.hpp"

namespace samebits::ptx {

// Returns what the copy counts, in the order of its array `samebits_counts`: first whether each of `atomics`
// ran, then the updates that each watched store lost.
std::vector<finding_at> count_lost_updates(const program& code, const addresses& memory,
                                           std::vector<finding_at> atomics, editor& copy);

}  // namespace samebits::ptx

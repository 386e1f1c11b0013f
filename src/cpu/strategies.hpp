// The CPU's strategies. Each finishes every bin, or leaves a fault pending and finishes none.
#pragma once

#include "core/plans/cpu_plan.hpp"

namespace samebits::detail::cpu {

void run_panels(const job& work, const cpu_plan& plan);
void run_one_bin(const job& work, const cpu_plan& plan);
void run_private_bins(const job& work, const cpu_plan& plan);
void run_partition(const job& work, const cpu_plan& plan);
void run_sparse_bins(const job& work, const cpu_plan& plan);
void run_segments(const job& work, const cpu_plan& plan);

// Adds up one bin of a sum without keys in limbs, and finishes it.
void finish_bin_exactly(const job& work, const cpu_plan& plan, int64_t bin);

// Runs a sparse_bins plan that accumulates, on the named elements of `out` where they lie. False, with
// nothing written, if a total does not fit.
bool accumulate_named_bins(const job& work, const cpu_plan& plan, const column& out);

}  // namespace samebits::detail::cpu

// The CPU's strategies. Each finishes every bin, or leaves a fault pending and finishes none.
#pragma once

#include "core/plans/cpu_plan.hpp"

namespace samebits::detail::cpu {

void run_one_bin(const job& work, const cpu_plan& plan);
void run_private_bins(const job& work, const cpu_plan& plan);
void run_partition(const job& work, const cpu_plan& plan);
void run_sparse_bins(const job& work, const cpu_plan& plan);
void run_segments(const job& work, const cpu_plan& plan);

}  // namespace samebits::detail::cpu

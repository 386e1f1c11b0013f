// Picks the CPU's strategy, threads and table sizes from a job's shape.
#pragma once

#include "core/plans/cpu_plan.hpp"

namespace samebits::detail {

// How many threads the job could keep busy.
int64_t useful_threads(const job& work, const cpu_tuning& tuning);

bool cpu_can_run(strategy method, const job& work);

// The most memory that the plan takes, whatever the data.
int64_t scratch_bytes(const job& work, const cpu_plan& plan);

// Throws memory_error if no plan fits the scratch limit.
cpu_plan plan_for_cpu(const job& work, const plan_request& asked, int threads, const cpu_tuning& tuning);

}  // namespace samebits::detail

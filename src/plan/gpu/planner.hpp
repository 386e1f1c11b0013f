// Chooses how a GPU runs a job, from the job's shape and the device's facts. It never sees the data.
#pragma once

#include "core/job.hpp"
#include "core/plans/gpu_plan.hpp"
#include "plan/gpu/tuning.hpp"

namespace samebits::detail {

// Throws memory_error if no strategy fits the scratch limit.
gpu_plan plan_for_gpu(const job& work, const gpu_facts& facts, const gpu_tuning& tuning,
                      const plan_request& request);

// Whether a job with wide positions can run as it is.
bool gathers_wide_positions(const job& work, const gpu_facts& facts, const gpu_tuning& tuning,
                            const plan_request& request);

// For groups that are to outlive their call.
lasting_groups_plan plan_groups(int64_t length, int64_t size, const gpu_facts& facts,
                                const gpu_tuning& tuning);

}  // namespace samebits::detail

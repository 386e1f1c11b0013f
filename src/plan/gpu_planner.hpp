// Chooses how a GPU runs a job, from the job's shape and the device's facts. It never sees the data.
#pragma once

#include "core/gpu_plan.hpp"
#include "core/job.hpp"

namespace samebits::detail {

// Throws memory_error if no strategy fits the scratch limit.
gpu_plan plan_for_gpu(const job& work, const gpu_facts& facts, const gpu_tuning& tuning,
                      const plan_request& request);

}  // namespace samebits::detail

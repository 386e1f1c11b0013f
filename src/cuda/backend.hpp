// The CUDA back end. Work is ordered on a stream of the current device, and only rank_keys and make_groups
// wait for it.
#pragma once

#include "core/job.hpp"
#include "core/plans/gpu_plan.hpp"
#include "core/tasks/tasks.hpp"
#include "cuda/runtime/runtime.hpp"

namespace samebits::detail::cuda {

// Reads every element, then either publishes their fault or finishes every bin.
void run(const queue& on, job work, const gpu_plan& plan, kept_scratch* kept);

// Watches for a job's receipt. False for a job that met a fault, or that is too long for this to pay.
bool receipt_comes_soon(const fault_report& report, uint64_t receipt);

void for_each(const queue& on, int64_t count, const task& step);

// Of a job's index, which is aligned. The job has a fault word.
key_groups make_groups(const queue& on, const job& work, const lasting_groups_plan& plan);

ranked_keys rank_keys(const queue& on, const column& keys, int64_t length, int64_t scratch_limit);

}  // namespace samebits::detail::cuda

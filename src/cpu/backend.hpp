// The CPU back end. Everything is done on return.
#pragma once

#include <memory>
#include <string>

#include "core/job.hpp"
#include "core/plans/cpu_plan.hpp"
#include "core/tasks/tasks.hpp"
#include "cpu/runtime/threads.hpp"

namespace samebits::detail::cpu {

// Reads every element, then either publishes their fault or finishes every bin. The job has a fault word.
void run(const job& work, const cpu_plan& plan);

// The same for a job that accumulates into `out`, a line of any layout. It touches only the bins that are
// named. False, with nothing written, if the plan visits every bin anyway or a total does not fit.
bool accumulate_in_place(const job& work, const cpu_plan& plan, const column& out);

// For sums that accumulate: whether adding 0 would change the bits of an old result, so that the empty bins
// must be told from the others.
bool sums_need_counts(const job& work);

void for_each(int64_t count, const task& step);

ranked_keys rank_keys(const column& keys, int64_t length, int64_t scratch_limit);

// Of a job's index. After a fault, which it publishes, they are empty.
key_groups make_groups(const job& work);

// Aligned to 64 bytes. Throws memory_error.
std::shared_ptr<void> allocate(int64_t bytes);

std::string instruction_set();

}  // namespace samebits::detail::cpu

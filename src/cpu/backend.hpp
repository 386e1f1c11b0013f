// The CPU back end. Everything is done on return.
#pragma once

#include <memory>
#include <string>

#include "core/cpu_plan.hpp"
#include "core/job.hpp"
#include "core/tasks.hpp"
#include "cpu/threads.hpp"

namespace samebits::detail::cpu {

// Reads every element, then either publishes their fault or finishes every bin. The job has a fault word.
void run(const job& work, const cpu_plan& plan);

void for_each(int64_t count, const task& step);

ranked_keys rank_keys(const column& keys, int64_t length);

// Aligned to 64 bytes. Throws memory_error.
std::shared_ptr<void> allocate(int64_t bytes);

std::string instruction_set();

}  // namespace samebits::detail::cpu

#include "cuda/backend.hpp"
#include "cuda/runtime/tasks.cuh"

namespace samebits::detail::cuda {

void for_each(const queue& on, int64_t count, const task& step) { launch_task(on, count, step); }

}  // namespace samebits::detail::cuda

// Runs any task of a variant on a GPU.
#pragma once

#include <variant>

#include "cuda/runtime/launch.cuh"

namespace samebits::detail::cuda {

// A thread calls the task for one item, or for several if the grid cannot cover them. Threads share nothing.
template <class Task>
__global__ void run_task(const __grid_constant__ Task step, int64_t count) {
  for_each_item(count, step);
}

template <class... Tasks>
void launch_task(const queue& on, int64_t count, const std::variant<Tasks...>& step) {
  std::visit(
      [&]<class Task>(const Task& chosen) { launch(on, run_task<Task>, over_items(count), chosen, count); },
      step);
}

}  // namespace samebits::detail::cuda

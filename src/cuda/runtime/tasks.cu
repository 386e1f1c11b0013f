#include "cuda/backend.hpp"
#include "cuda/runtime/launch.cuh"

namespace samebits::detail::cuda {
namespace {

template <class Task>
__global__ void run_task(const __grid_constant__ Task step, int64_t count) {
  for_each_item(count, step);
}

}  // namespace

void for_each(const queue& on, int64_t count, const task& step) {
  std::visit(
      [&]<class Task>(const Task& chosen) { launch(on, run_task<Task>, over_items(count), chosen, count); },
      step);
}

}  // namespace samebits::detail::cuda

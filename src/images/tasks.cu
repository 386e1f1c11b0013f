#include "cuda/runtime/tasks.cuh"
#include "images/tasks.hpp"

namespace samebits::detail {

void launch_image_task(const cuda::queue& on, int64_t count, const image_task& step) {
  cuda::launch_task(on, count, step);
}

}  // namespace samebits::detail

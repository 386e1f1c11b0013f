// Takes the place of tasks.cu in a build without CUDA, where no call has a queue.
#include "images/tasks.hpp"

void samebits::detail::launch_image_task(const cuda::queue& /*on*/, int64_t /*count*/,
                                         const image_task& /*step*/) {}

#include "images/tasks.hpp"

#include "api/call.hpp"
#include "cpu/runtime/threads.hpp"

namespace samebits::detail {

void run_image_task(const call& running, int64_t count, const image_task& step) {
  if (count == 0) return;
  if (running.device().device() >= 0)
    return running.device().with_queue([&](const cuda::queue& on) { launch_image_task(on, count, step); });
  constexpr int64_t piece = image_tuning::items_per_piece;
  cpu::for_each_span(cpu::thread_count(count / piece), count, piece,
                     [&](int /*worker*/, int64_t first, int64_t end) {
                       std::visit(
                           [=](const auto& chosen) {
                             for (int64_t item = first; item < end; ++item) chosen(item);
                           },
                           step);
                     });
}

}  // namespace samebits::detail

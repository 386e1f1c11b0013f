// The tasks on images. Like the engine's, each is called for every item, in any order and in parallel.
#pragma once

#include <variant>

#include "images/box_taps_task.hpp"
#include "images/sampling_task.hpp"
#include "images/separable_task.hpp"
#include "images/winners_task.hpp"

namespace samebits::detail {

class call;
namespace cuda {
struct queue;
}

// The thresholds, none of which changes a result.
struct image_tuning {
  // A CPU thread takes this many of a task's items at a time.
  static constexpr std::int64_t items_per_piece = 1 << 14;
  // With more pooling windows than this around each, a scatter costs less than looking through them.
  static constexpr std::int64_t most_neighbours = 125;
  // The same holds once all the looks together take a GPU longer than the scatter's way through Python does.
  static constexpr std::int64_t most_looks = 12 << 20;
  // With no more sampled terms than this for the average pixel, few pixels are crowded.
  static constexpr std::int64_t most_chained_terms = 32;
};

template <template <class> class... Tasks>
using in_every_float_type = std::variant<Tasks<float16>..., Tasks<bfloat16>..., Tasks<float>...,
                                         Tasks<double>..., box_taps_task<float>, box_taps_task<double>>;
using image_task =
    in_every_float_type<separable_task, winners_task, sampling_task, tricubic_task, chained_pixels_task>;

// On the call's device.
void run_image_task(const call& running, int64_t count, const image_task& step);
void launch_image_task(const cuda::queue& on, int64_t count, const image_task& step);

}  // namespace samebits::detail

// The transposes of sampling images at points and in boxes.
#include <algorithm>
#include <utility>

#include "images/arguments.hpp"
#include "images/images.hpp"
#include "images/tasks.hpp"

namespace samebits::detail {
namespace {

template <class Real>
tap_arrays<Real> checked_taps(const call& running, const point_taps& taps, int64_t count) {
  return {dense<int32_t>(running, taps.index, "index", {count}, 16),
          dense<int32_t>(running, taps.gather, "gather", {count}, 16),
          dense<Real>(running, taps.weights, "weights", {count}, 16)};
}

// How many pixels a point reads, or how many an image has once it is padded for point_chains.
int64_t count_over_axes(const sampled_images& given, bool of_image) {
  int64_t count = 1;
  for (int axis = 2; axis < given.images.rank(); ++axis)
    count *= given.pixels_per_axis + (of_image ? given.images.shape()[axis] - 1 : 0);
  return count;
}

int64_t point_count(const sampled_images& given) {
  return given.images.shape()[0] * given.gradients.shape()[2];
}

template <class Stored>
sampling_task<Stored> sampling_for(const call& running, const sampled_images& given,
                                   const std::optional<mutable_array_view>& slopes) {
  const extents& shape = given.images.shape();
  const int rank = given.images.rank() - 2;
  const int64_t per_image = given.gradients.shape()[2];
  const extents points_shape{shape[0], per_image, rank};
  require_shape(given.gradients, "gradients", {shape[0], shape[1], per_image});

  sampling_task<Stored> step{};
  step.points = dense<Stored>(running, given.points, "points", points_shape);
  step.points_per_image = static_cast<uint32_t>(per_image);
  step.rank = rank;
  step.pixels_per_axis = given.pixels_per_axis;
  const int64_t pixels = shape[0] * count_over(shape, 2, rank + 2);
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[2 + axis] == 0) throw value_error("an image must have pixels");
    step.axes[axis] = {static_cast<int32_t>(shape[2 + axis]), given.aligns_corners, given.reflects,
                       given.clamps};
  }
  require_32_bits(std::max(point_count(given) * count_over_axes(given, false), pixels),
                  "the pixels, and those that are read,");
  if (slopes) step.slopes = dense<Stored>(running, *slopes, "slopes", points_shape);
  step.channels = shape[1];
  step.images = typed<Stored>(running, given.images, "images");
  step.gradients = typed<Stored>(running, given.gradients, "gradients");
  constexpr int64_t bytes = sizeof(Stored);
  for (int axis = 0; axis < rank + 2; ++axis) step.image_strides[axis] = given.images.strides()[axis] / bytes;
  for (int axis = 0; axis < 3; ++axis) step.gradient_strides[axis] = given.gradients.strides()[axis] / bytes;
  return step;
}

bool suits_chains(const sampled_images& given) {
  using limits = chained_pixels_task<float>;
  const extents& shape = given.images.shape();
  if (given.images.size() == 0 || point_count(given) == 0 || shape[1] > limits::most_channels) return false;
  // A point's pixels are not neighbours if each is moved into the image by itself, or if float32 cannot count
  // them.
  if (given.pixels_per_axis == 4 && given.clamps) return false;
  if (*std::max_element(shape.begin() + 2, shape.end()) > 1 << 23) return false;
  const int64_t taps = count_over_axes(given, false);
  const int64_t pixels = given.images.size() / shape[1];
  const bool has_room = point_count(given) * taps <= pixels * image_tuning::most_chained_terms;
  return has_room && taps <= limits::most_taps && (shape[0] + 2) * count_over_axes(given, true) < INT32_MAX;
}

template <class Stored>
chained_pixels_task<Stored> walk_for(const sampling_task<Stored>& traced, int taps) {
  chained_pixels_task<Stored> step{};
  step.taps = taps;
  step.gradients = traced.gradients;
  std::ranges::copy(traced.gradient_strides, step.gradient_strides);
  step.points_per_image = fast_divisor(traced.points_per_image);
  step.channels = static_cast<int>(traced.channels);
  const int width = traced.pixels_per_axis;
  int64_t pixels = 1;
  int32_t stride = 1;
  for (int axis = traced.rank - 1, taps_per_step = 1; axis >= 0; --axis, taps_per_step *= width) {
    const int32_t length = traced.axes[axis].length;
    step.lengths[3 - traced.rank + axis] = fast_divisor(length);
    step.padding[3 - traced.rank + axis] = width - 1;
    for (int tap = 0; tap < taps; ++tap) step.steps[tap] += tap / taps_per_step % width * stride;
    stride *= length + width - 1;
    pixels *= length;
  }
  step.pixels_per_image = fast_divisor(pixels);
  return step;
}

template <class Stored>
void run_chained(call& running, const sampled_images& given, sampling_task<Stored> traced,
                 const mutable_array_view& out) {
  using task_type = chained_pixels_task<Stored>;
  task_type step = walk_for(traced, static_cast<int>(count_over_axes(given, false)));
  step.out = dense<Stored>(running, out, "out", given.images.shape());

  const int64_t points = point_count(given);
  const int64_t corners = given.images.shape()[0] * count_over_axes(given, true);
  const int64_t most_crowded = points * step.taps / task_type::most_terms;
  const int64_t weight_words = points * step.taps * int64_t{sizeof(*step.weights) / sizeof(uint32_t)};
  const int64_t zeroed_words = 1 + 2 * corners + step.steps[step.taps - 1];
  const int64_t span_words = most_crowded * step.channels * task_type::words_per_span;
  const int64_t words = weight_words + zeroed_words + 2 * points + most_crowded + span_words;
  auto* next = static_cast<uint32_t*>(running.scratch(words * int64_t{sizeof(uint32_t)}));
  const auto take = [&](int64_t count) { return std::exchange(next, next + count); };
  step.weights = traced.taps.weights = reinterpret_cast<weight_of<Stored>*>(take(weight_words));
  step.crowded_count = take(zeroed_words);
  step.crowded_numbers = step.crowded_count + 1 + corners;
  step.chains =
      traced.chains = {step.crowded_count + 1, take(points), reinterpret_cast<int32_t*>(take(points))};
  step.crowded_pixels = take(most_crowded);
  step.spans = reinterpret_cast<int32_t*>(take(span_words));

  running.device().zero(step.crowded_count, zeroed_words * int64_t{sizeof(uint32_t)});
  run_image_task(running, points, traced);
  const auto run = [&](typename task_type::stage stage, int64_t count) {
    step.now = stage;
    run_image_task(running, count, step);
  };
  run(task_type::stage::walk, out.size() / step.channels);
  run(task_type::stage::add_crowded, most_crowded > 0 ? points : 0);
  run(task_type::stage::round_crowded, most_crowded * step.channels);
}

template <class Real>
void run_boxes(const context& where, const aligned_boxes& given, const point_taps& taps) {
  using task_type = box_taps_task<Real>;
  using box = typename task_type::box;
  const call running(where);
  const int64_t boxes = given.rows.shape()[0];
  const int64_t samples =
      boxes * given.bins[0] * given.bins[1] * given.most_samples[0] * given.most_samples[1];
  require_32_bits(std::max(4 * samples, given.images[0] * given.images[1] * given.images[2]),
                  "the pixels, and those that are read,");
  if (samples == 0) return;
  task_type step{};
  step.boxes = reinterpret_cast<const box*>(
      dense<Real>(running, given.rows, "rows", {boxes, sizeof(box) / sizeof(Real)}));
  for (int axis = 0; axis < 2; ++axis) {
    step.bins[axis] = fast_divisor(given.bins[axis]);
    step.most_samples[axis] = fast_divisor(given.most_samples[axis]);
    step.lengths[axis] = static_cast<int32_t>(given.images[axis + 1]);
  }
  step.clamps = given.clamps;
  step.images = static_cast<int32_t>(given.images[0]);
  step.taps = checked_taps<Real>(running, taps, 4 * samples);
  run_image_task(running, samples, step);
}

}  // namespace

void trace_boxes(const context& where, const aligned_boxes& given, const point_taps& taps) {
  require_rank(given.rows, "rows", 2);
  (given.rows.type() == dtype::float64 ? run_boxes<double> : run_boxes<float>)(where, given, taps);
}

bool trace_samples(const context& where, const sampled_images& given, const sample_results& wanted) {
  const int rank = given.images.rank() - 2;
  const int count = given.pixels_per_axis;
  if ((rank != 2 && rank != 3) || (count != 1 && count != 2 && count != 4))
    throw value_error("samples must be nearest, linear or cubic, along two or three axes");
  require_rank(given.gradients, "gradients", 3);
  if (wanted.to_images && !suits_chains(given)) return false;
  with_float_type(given.images.type(), [&]<class Stored>(Stored) {
    call running(where);
    sampling_task<Stored> step = sampling_for<Stored>(running, given, wanted.to_points);
    if (wanted.to_images) return run_chained(running, given, step, *wanted.to_images);
    const int64_t taps = point_count(given) * count_over_axes(given, false);
    if (wanted.taps) step.taps = checked_taps<weight_of<Stored>>(running, *wanted.taps, taps);
    run_image_task(running, point_count(given),
                   rank == 3 && count == 4 ? image_task(tricubic_task<Stored>{step}) : image_task(step));
  });
  return true;
}

}  // namespace samebits::detail

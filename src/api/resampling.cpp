// The transposes of resizing, pooling and sampling images.
#include <algorithm>
#include <utility>

#include "api/call.hpp"
#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/front_end.hpp"

namespace samebits::detail {
namespace {

template <class Visit>
void with_float_type(dtype type, const Visit& visit) {
  if (type == dtype::float16) return visit(float16{});
  if (type == dtype::bfloat16) return visit(bfloat16{});
  if (type == dtype::float32) return visit(float{});
  if (type == dtype::float64) return visit(double{});
  throw type_error("images must hold floats, not " + text_of(type));
}

void require_32_bits(int64_t count, const char* what) {
  if (count >= INT32_MAX) throw value_error(std::string(what) + " must number fewer than 2^31 - 1");
}

template <class T>
T* typed(const call& running, const array_view& array, const char* name) {
  running.admit(array, name);
  if (array.type() != dtype_of<T>)
    throw type_error(std::string(name) + " is " + text_of(array.type()) + ", not " + text_of(dtype_of<T>));
  if (!line_of(array).aligned) throw value_error(std::string(name) + " must be aligned");
  return static_cast<T*>(const_cast<void*>(array.data()));
}

template <class T>
T* dense(const call& running, const array_view& array, const char* name, const extents& shape,
         std::uintptr_t alignment = 1) {
  require_shape(array, name, shape);
  if (array.size() > 0 &&
      (!line_of(array).dense || reinterpret_cast<std::uintptr_t>(array.data()) % alignment != 0))
    throw value_error(std::string(name) + " must be dense and aligned");
  return typed<T>(running, array, name);
}

template <class Stored>
void run_separable(const context& where, const array_view& values, std::span<const tap_table> tables,
                   const mutable_array_view& out) {
  using task_type = separable_task<Stored>;
  const int rank = static_cast<int>(tables.size());
  const int64_t outer = out.shape()[0];
  const int64_t inner = out.shape()[rank + 1];
  extents shape = values.shape();
  shape[0] = outer;
  shape[rank + 1] = inner;

  call running(where);
  task_type step{};
  step.values = dense<Stored>(running, values, "values", shape);
  step.out = dense<Stored>(running, out, "out", out.shape());
  if (out.size() == 0) return;
  step.values_block = values.size() / outer;
  step.out_block = out.size() / outer;
  require_32_bits(std::max(step.values_block, step.out_block), "an image's elements");
  step.inner = static_cast<uint32_t>(inner);
  step.inner_steps = fast_divisor(divide_up<int64_t>(inner, task_type::channels_per_step));
  for (int axis = 0; axis < rank; ++axis) {
    const tap_table& table = tables[axis];
    const int64_t places = out.shape()[axis + 1];
    int64_t stride = 1;
    for (int later = axis + 2; later < values.rank(); ++later) stride *= shape[later];
    step.axes[3 - rank + axis] = {
        dense<int32_t>(running, table.starts, "starts", {places + 1}),
        dense<int32_t>(running, table.sources, "sources", table.weights.shape()),
        dense<weight_of<Stored>>(running, table.weights, "weights", table.weights.shape()),
        fast_divisor(places), static_cast<uint32_t>(stride)};
  }

  // Steps are numbered in 31 bits.
  const int64_t outer_per_step = inner == 1 ? task_type::channels_per_step : 1;
  const int64_t steps_per_block = step.out_block / inner * step.inner_steps.value();
  for (int64_t left = outer; left > 0; left -= step.outer) {
    step.outer = static_cast<uint32_t>(std::min(left, INT32_MAX / steps_per_block));
    running.for_each(divide_up<int64_t>(step.outer, outer_per_step) * steps_per_block, step);
    step.values += step.outer * step.values_block;
    step.out += step.outer * step.out_block;
  }
}

template <class Stored>
void run_winners(const context& where, const array_view& values, const array_view& winners,
                 const extents& reaches, const mutable_array_view& out) {
  const int rank = reaches.size();
  const extents& shape = values.shape();
  require_32_bits(values.size(), "the windows");
  const call running(where);
  winners_task<Stored> step{};
  step.values = dense<Stored>(running, values, "values", shape);
  step.winners = dense<int64_t>(running, winners, "winners", shape);
  step.places = out.shape()[1];
  step.out = dense<Stored>(running, out, "out", {shape[0], step.places, shape[rank + 1]});
  zero_dense(where, out);
  if (values.size() == 0) return;
  step.inner = fast_divisor(shape[rank + 1]);
  for (int axis = 0; axis < rank; ++axis) {
    step.lengths[3 - rank + axis] = fast_divisor(shape[axis + 1]);
    step.reaches[3 - rank + axis] =
        static_cast<int32_t>(std::clamp<int64_t>(reaches[axis], 0, shape[axis + 1]));
  }
  running.for_each(values.size(), step);
}

void check_samples(const sampled_images& given) {
  const int rank = given.images.rank() - 2;
  const int count = given.pixels_per_axis;
  if ((rank != 2 && rank != 3) || (count != 1 && count != 2 && count != 4))
    throw value_error("samples must be nearest, linear or cubic, along two or three axes");
  require_rank(given.gradients, "gradients", 3);
}

// A point's pixels, or those of an image that is padded for point_chains.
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
  int64_t pixels = shape[0];
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[2 + axis] == 0) throw value_error("an image must have pixels");
    step.axes[axis] = {static_cast<int32_t>(shape[2 + axis]), given.aligns_corners, given.reflects,
                       given.clamps};
    pixels *= shape[2 + axis];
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

template <class Stored>
void run_sampling(const context& where, const sampled_images& given, const std::optional<point_taps>& taps,
                  const std::optional<mutable_array_view>& slopes) {
  const call running(where);
  sampling_task<Stored> step = sampling_for<Stored>(running, given, slopes);
  if (taps) {
    const int64_t entries = point_count(given) * count_over_axes(given, false);
    step.index = dense<int32_t>(running, taps->index, "index", {entries}, 16);
    step.gather = dense<int32_t>(running, taps->gather, "gather", {entries}, 16);
    step.weights = dense<weight_of<Stored>>(running, taps->weights, "weights", {entries}, 16);
  }
  const bool is_tricubic = step.rank == 3 && given.pixels_per_axis == 4;
  running.for_each(point_count(given), is_tricubic ? task(tricubic_task<Stored>{step}) : task(step));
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
  // With fewer terms than this on average, few pixels are crowded.
  const bool has_room = point_count(given) * taps <= pixels * (limits::most_terms / 4);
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
void run_chained(const context& where, const sampled_images& given, const mutable_array_view& out,
                 const std::optional<mutable_array_view>& slopes) {
  using task_type = chained_pixels_task<Stored>;
  call running(where);
  sampling_task<Stored> traced = sampling_for<Stored>(running, given, slopes);
  task_type step = walk_for(traced, static_cast<int>(count_over_axes(given, false)));
  step.out = dense<Stored>(running, out, "out", given.images.shape());

  const int64_t points = point_count(given);
  const int64_t corners = given.images.shape()[0] * count_over_axes(given, true);
  const int64_t most_crowded = points * step.taps / task_type::most_terms;
  const int64_t weight_words = points * step.taps * int64_t{sizeof(*step.weights) / sizeof(uint32_t)};
  const int64_t zeroed_words = 1 + 2 * corners + step.steps[step.taps - 1];
  const int64_t row_words = most_crowded * step.channels * task_type::words_per_row;
  const int64_t words = weight_words + zeroed_words + 2 * points + most_crowded + row_words;
  auto* next = static_cast<uint32_t*>(running.scratch(words * int64_t{sizeof(uint32_t)}));
  const auto take = [&](int64_t count) { return std::exchange(next, next + count); };
  step.weights = traced.weights = reinterpret_cast<weight_of<Stored>*>(take(weight_words));
  step.crowded_count = take(zeroed_words);
  step.crowded_numbers = step.crowded_count + 1 + corners;
  step.chains =
      traced.chains = {step.crowded_count + 1, take(points), reinterpret_cast<int32_t*>(take(points))};
  step.crowded_pixels = take(most_crowded);
  step.rows = reinterpret_cast<int32_t*>(take(row_words));

  running.device().zero(step.crowded_count, zeroed_words * int64_t{sizeof(uint32_t)});
  running.for_each(points, traced);
  const auto run = [&](typename task_type::stage stage, int64_t count) {
    step.now = stage;
    running.for_each(count, step);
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
  step.images = static_cast<int32_t>(given.images[0]);
  step.index = dense<int32_t>(running, taps.index, "index", {4 * samples});
  step.gather = dense<int32_t>(running, taps.gather, "gather", {4 * samples});
  step.weights = dense<Real>(running, taps.weights, "weights", {4 * samples});
  running.for_each(samples, step);
}

}  // namespace

void trace_boxes(const context& where, const aligned_boxes& given, const point_taps& taps) {
  require_rank(given.rows, "rows", 2);
  (given.rows.type() == dtype::float64 ? run_boxes<double> : run_boxes<float>)(where, given, taps);
}

void scatter_separably(const context& where, const array_view& values, std::span<const tap_table> tables,
                       const mutable_array_view& out) {
  if (tables.empty() || tables.size() > 3) throw value_error("there must be from one to three tables");
  require_rank(values, "values", static_cast<int>(tables.size()) + 2);
  require_rank(out, "out", values.rank());
  with_float_type(out.type(),
                  [&]<class Stored>(Stored) { run_separable<Stored>(where, values, tables, out); });
}

void add_at_winners(const context& where, const array_view& values, const array_view& winners,
                    const extents& reaches, const mutable_array_view& out) {
  if (reaches.size() > 3) throw value_error("there may be at most three reaches");
  require_rank(values, "values", reaches.size() + 2);
  require_rank(out, "out", 3);
  with_float_type(out.type(),
                  [&]<class Stored>(Stored) { run_winners<Stored>(where, values, winners, reaches, out); });
}

void trace_samples(const context& where, const sampled_images& given, const std::optional<point_taps>& taps,
                   const std::optional<mutable_array_view>& slopes) {
  check_samples(given);
  with_float_type(given.images.type(),
                  [&]<class Stored>(Stored) { run_sampling<Stored>(where, given, taps, slopes); });
}

bool try_scatter_samples(const context& where, const sampled_images& given, const mutable_array_view& out,
                         const std::optional<mutable_array_view>& slopes) {
  check_samples(given);
  if (!suits_chains(given)) return false;
  with_float_type(given.images.type(),
                  [&]<class Stored>(Stored) { run_chained<Stored>(where, given, out, slopes); });
  return true;
}

}  // namespace samebits::detail

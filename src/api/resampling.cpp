// The transposes of resizing, pooling and sampling images.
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

template <class Stored>
void run_sampling(const context& where, const sampled_images& given, const std::optional<point_taps>& taps,
                  const std::optional<mutable_array_view>& slopes) {
  const extents& shape = given.images.shape();
  const int rank = given.images.rank() - 2;
  const int64_t per_image = given.gradients.shape()[2];
  const extents points_shape{shape[0], per_image, rank};
  require_shape(given.gradients, "gradients", {shape[0], shape[1], per_image});

  call running(where);
  sampling_task<Stored> step{};
  step.points = dense<Stored>(running, given.points, "points", points_shape);
  step.points_per_image = static_cast<uint32_t>(per_image);
  step.rank = rank;
  step.pixels_per_axis = given.pixels_per_axis;
  int64_t entries = shape[0] * per_image;
  int64_t pixels = shape[0];
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[2 + axis] == 0) throw value_error("an image must have pixels");
    step.axes[axis] = {static_cast<int32_t>(shape[2 + axis]), given.aligns_corners, given.reflects,
                       given.clamps};
    entries *= given.pixels_per_axis;
    pixels *= shape[2 + axis];
  }
  require_32_bits(std::max(entries, pixels), "the pixels, and those that are read,");
  if (taps) {
    step.index = dense<int32_t>(running, taps->index, "index", {entries}, 16);
    step.gather = dense<int32_t>(running, taps->gather, "gather", {entries}, 16);
    step.weights = dense<weight_of<Stored>>(running, taps->weights, "weights", {entries}, 16);
  }
  if (slopes) {
    step.slopes = dense<Stored>(running, *slopes, "slopes", points_shape);
    step.channels = shape[1];
    step.images = typed<Stored>(running, given.images, "images");
    step.gradients = typed<Stored>(running, given.gradients, "gradients");
    constexpr int64_t bytes = sizeof(Stored);
    for (int axis = 0; axis < rank + 2; ++axis)
      step.image_strides[axis] = given.images.strides()[axis] / bytes;
    for (int axis = 0; axis < 3; ++axis)
      step.gradient_strides[axis] = given.gradients.strides()[axis] / bytes;
  }
  const bool is_tricubic = rank == 3 && given.pixels_per_axis == 4;
  running.for_each(shape[0] * per_image, is_tricubic ? task(tricubic_task<Stored>{step}) : task(step));
}

}  // namespace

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
  const int rank = given.images.rank() - 2;
  const int count = given.pixels_per_axis;
  if ((rank != 2 && rank != 3) || (count != 1 && count != 2 && count != 4))
    throw value_error("samples must be nearest, linear or cubic, along two or three axes");
  require_rank(given.gradients, "gradients", 3);
  with_float_type(given.images.type(),
                  [&]<class Stored>(Stored) { run_sampling<Stored>(where, given, taps, slopes); });
}

}  // namespace samebits::detail

#include "images/arguments.hpp"
#include "images/images.hpp"
#include "images/tasks.hpp"

namespace samebits::detail {
namespace {

// The tables are for the axes from `first` on.
template <class Stored>
void run_separable(const context& where, const array_view& values, std::span<const tap_table> tables,
                   const mutable_array_view& out, int first) {
  using task_type = separable_task<Stored>;
  const int rank = static_cast<int>(tables.size());
  const int64_t outer = count_over(out.shape(), 0, first);
  const int64_t inner = count_over(out.shape(), first + rank, out.rank());
  extents shape = out.shape();
  for (int axis = first; axis < first + rank; ++axis) shape[axis] = values.shape()[axis];

  const call running(where);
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
    const int64_t places = out.shape()[first + axis];
    const int64_t stride = count_over(shape, first + axis + 1, shape.size());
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
    run_image_task(running, divide_up<int64_t>(step.outer, outer_per_step) * steps_per_block, step);
    step.values += step.outer * step.values_block;
    step.out += step.outer * step.out_block;
  }
}

}  // namespace

void scatter_separably(const context& where, const array_view& values, std::span<const tap_table> tables,
                       const mutable_array_view& out, bool channels_last) {
  const int first = values.rank() - static_cast<int>(tables.size()) - (channels_last ? 1 : 0);
  if (tables.empty() || tables.size() > 3 || first < 0)
    throw value_error("there must be from one to three tables, and an axis for each");
  require_rank(out, "out", values.rank());
  with_float_type(out.type(),
                  [&]<class Stored>(Stored) { run_separable<Stored>(where, values, tables, out, first); });
}

}  // namespace samebits::detail

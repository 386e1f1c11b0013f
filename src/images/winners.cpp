#include "api/front_end.hpp"
#include "images/arguments.hpp"
#include "images/images.hpp"
#include "images/tasks.hpp"

namespace samebits::detail {

int64_t adaptive_reach(int64_t inputs, int64_t windows) {
  return inputs % windows == 0 ? 0 : divide_up(windows, inputs);
}

int64_t fractional_reach(int64_t inputs, int64_t windows, int64_t width) {
  // Windows start this far apart on average, and their starts are rounded down.
  const double step =
      static_cast<double>(inputs - width) / static_cast<double>(std::max<int64_t>(windows - 1, 1));
  return static_cast<int64_t>(static_cast<double>(width) / std::max(step, 0.5));
}

int64_t sliding_reach(int64_t width, int64_t stride, int64_t dilation) {
  return (width - 1) * dilation / stride;
}

bool suits_winners(int64_t windows, const extents& reaches) {
  int64_t neighbours = 1;
  for (const int64_t reach : reaches) neighbours *= 2 * std::min(reach, image_tuning::most_neighbours) + 1;
  return neighbours <= image_tuning::most_neighbours &&
         (neighbours - 1) * windows <= image_tuning::most_looks;
}

void add_at_winners(const context& where, const array_view& values, const array_view& winners,
                    const extents& reaches, const mutable_array_view& out) {
  const int rank = reaches.size();
  const int first = values.rank() - rank;
  if (rank > 3 || first < 0) throw value_error("there may be at most three reaches, with an axis for each");
  require_rank(out, "out", values.rank());
  require_32_bits(values.size(), "the windows");
  extents shape = values.shape();
  for (int axis = first; axis < out.rank(); ++axis) shape[axis] = out.shape()[axis];
  with_float_type(out.type(), [&]<class Stored>(Stored) {
    const call running(where);
    winners_task<Stored> step{};
    step.values = dense<Stored>(running, values, "values", values.shape());
    step.winners = dense<int64_t>(running, winners, "winners", values.shape());
    step.out = dense<Stored>(running, out, "out", shape);
    step.places = count_over(shape, first, shape.size());
    zero_dense(where, out);
    if (values.size() == 0) return;
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t length = values.shape()[first + axis];
      step.lengths[3 - rank + axis] = fast_divisor(length);
      step.reaches[3 - rank + axis] = static_cast<int32_t>(std::clamp<int64_t>(reaches[axis], 0, length));
    }
    run_image_task(running, values.size(), step);
  });
}

}  // namespace samebits::detail

#include "torch_pooling.hpp"

#include <algorithm>

#include "images/images.hpp"

namespace samebits::python::torch {
namespace {

struct pooled_axis {
  int number;
  int rank;
  std::int64_t inputs;
  std::int64_t outputs;

  // From a list with a number for each axis, or one for all. 0 if it has none that is valid.
  std::int64_t option(const value& list) const {
    const std::span<const value> items = list.items();
    if (items.size() != 1 && std::ssize(items) != rank) return 0;
    const std::int64_t found = items[items.size() == 1 ? 0 : number].integer().value_or(0);
    return found > 0 && found < INT32_MAX ? found : 0;
  }
};

// reach_of(axis) is negative for a bad call.
template <class Reach>
outcome add_at_winners(std::span<value> arguments, int rank, const Reach& reach_of) {
  const std::optional<tensor_view> grad = arguments[0].tensor();
  const std::optional<tensor_view> self = arguments[1].tensor();
  const std::optional<tensor_view> winners = arguments.back().tensor();
  if (!grad || !self || !winners) return outcome::for_python;
  for (const tensor_view& x : {*grad, *self, *winners}) {
    if (!x.is_contiguous || x.device != grad->device || x.array.size() == 0) return outcome::for_python;
  }
  const extents& inputs = self->array.shape();
  const extents& outputs = grad->array.shape();
  const dtype type = self->array.type();
  const int outer = inputs.size() - rank;
  const bool fits = (outer == 1 || outer == 2) && outputs.size() == inputs.size() &&
                    std::equal(inputs.begin(), inputs.begin() + outer, outputs.begin()) &&
                    winners->array.shape() == outputs && grad->array.type() == type;
  // Such images may count as channels-last too.
  if (!fits || self->array.strides()[1] == size_of(type)) return outcome::for_python;

  extents reaches;
  for (int axis = 0; axis < rank; ++axis) {
    reaches.push_back(reach_of(pooled_axis{axis, rank, inputs[outer + axis], outputs[outer + axis]}));
    if (reaches[axis] < 0) return outcome::for_python;
  }
  if (!detail::suits_winners(grad->array.size(), reaches)) return outcome::for_python;

  owned_value result(value::empty(type, inputs, self->device));
  const std::optional<tensor_view> out = result->tensor();
  if (!out) return outcome::for_python;
  detail::add_at_winners(context_of(self->device), grad->array, winners->array, reaches, out->array);
  set_result(arguments, result);
  return outcome::exact;
}

}  // namespace

template <int Rank>
outcome adaptive_max_pool(std::span<value> arguments) {
  return add_at_winners(arguments, Rank, [](const pooled_axis& axis) {
    return detail::adaptive_reach(axis.inputs, axis.outputs);
  });
}

template <int Rank>
outcome fractional_max_pool(std::span<value> arguments) {
  return add_at_winners(arguments, Rank, [&](const pooled_axis& axis) -> std::int64_t {
    const std::int64_t width = axis.option(arguments[2]);
    if (width == 0 || axis.option(arguments[3]) != axis.outputs) return -1;
    return detail::fractional_reach(axis.inputs, axis.outputs, width);
  });
}

outcome max_pool3d(std::span<value> arguments) {
  return add_at_winners(arguments, 3, [&](const pooled_axis& axis) -> std::int64_t {
    const std::int64_t width = axis.option(arguments[2]);
    const std::int64_t stride = arguments[3].items().empty() ? width : axis.option(arguments[3]);
    const std::int64_t dilation = axis.option(arguments[5]);
    return width == 0 || stride == 0 || dilation == 0 ? -1 : detail::sliding_reach(width, stride, dilation);
  });
}

template outcome adaptive_max_pool<2>(std::span<value> arguments);
template outcome adaptive_max_pool<3>(std::span<value> arguments);
template outcome fractional_max_pool<2>(std::span<value> arguments);
template outcome fractional_max_pool<3>(std::span<value> arguments);

}  // namespace samebits::python::torch

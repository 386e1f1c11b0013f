#include "samebits/reduce.hpp"

#include "api/checks.hpp"
#include "api/operation.hpp"
#include "array_call.hpp"
#include "module.hpp"
#include "options.hpp"

namespace samebits::python {
namespace {

std::optional<extents> axes_from(nb::handle axis) {
  if (axis.is_none()) return std::nullopt;
  if (!nb::isinstance<nb::tuple>(axis) && !nb::isinstance<nb::list>(axis))
    return extents{int_from(axis, "axis")};
  extents axes;
  for (const nb::handle each : axis) axes.push_back(int_from(each, "axis"));
  return axes;
}

extents result_shape(const array_view& x, const std::optional<extents>& axes, bool keepdims) {
  std::array<bool, max_rank> reduced{};
  if (axes) {
    for (const std::int64_t axis : *axes) reduced[detail::checked_axis(axis, x.rank())] = true;
  }
  extents shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool kept = axes && !reduced[axis];
    if (kept || keepdims) shape.push_back(kept ? x.shape()[axis] : 1);
  }
  return shape;
}

nb::object reduce_array(nb::handle name, nb::handle array, nb::handle axis, nb::handle type,
                        nb::handle keepdims, nb::handle skip_nan) {
  const reduction operation = reduction_from(name);
  array_call call;
  const array_view x = call.read(array, "x", is_differentiable(operation) ? role::values : role::keys);
  const reduce_options options{.axes = axes_from(axis), .skip_nan = flag_from(skip_nan)};
  const dtype out_type = type.is_none() ? call.usual(result_type(operation, x.type())) : dtype_from(type);
  const output result = call.allocate(out_type, result_shape(x, options.axes, flag_from(keepdims)));
  call.run([&](const context& where) { reduce(where, operation, x, result.view, options); },
           detail::may_overflow(operation, x.type(), out_type, x.size()));
  return call.finish(result);
}

nb::object add_and_sum(nb::handle first, nb::handle second, nb::handle out) {
  array_call call;
  const array_view a = call.read(first, "a");
  const array_view b = call.read(second, "b");
  add_sum_options options;
  if (!out.is_none()) options.out = call.write(out, "out");
  const output total = call.allocate(call.usual(result_type(reduction::sum, a.type())), {});
  call.run([&](const context& where) { add_sum(where, a, b, total.view, options); },
           !detail::is_float(a.type()));
  return call.finish(total);
}

}  // namespace

void bind_reduce(nb::module_& module) {
  bind_function(module, "reduce", reduce_array);
  bind_function(module, "add_sum", add_and_sum);
}

}  // namespace samebits::python

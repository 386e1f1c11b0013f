#include "samebits/reduce.hpp"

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

nb::object reduce_products(nb::handle name, nb::handle array, nb::handle axis, nb::handle type,
                           nb::handle keepdims, nb::handle skip_nan, nb::handle weights, nb::handle ddof) {
  const reduction operation = reduction_from(name);
  array_call call;
  const array_view x = call.read(array, "x", role_in(operation));
  const reduce_options options{.axes = axes_from(axis),
                               .skip_nan = flag_from(skip_nan),
                               .weights = call.read_if_given(weights, "weights"),
                               .ddof = size_from(ddof, "ddof")};
  const auto described = detail::describe_reduce(operation, x, options, flag_from(keepdims), call.wish(type));
  const output result = call.allocate(described.type, described.shape);
  call.run([&](const context& where) { reduce(where, operation, x, result.view, options); },
           described.can_fail);
  return call.finish(result);
}

nb::object reduce_array(nb::handle name, nb::handle array, nb::handle axis, nb::handle type,
                        nb::handle keepdims, nb::handle skip_nan) {
  return reduce_products(name, array, axis, type, keepdims, skip_nan, nb::none(), nb::int_(0));
}

nb::object dot_arrays(nb::handle first, nb::handle second, nb::handle axis, nb::handle type,
                      nb::handle keepdims) {
  array_call call;
  const array_view a = call.read(first, "a");
  const array_view b = call.read(second, "b");
  const dot_options options{axes_from(axis)};
  const auto described = detail::describe_dot(a, b, options, flag_from(keepdims), call.wish(type));
  const output result = call.allocate(described.type, described.shape);
  call.run([&](const context& where) { dot(where, a, b, result.view, options); }, described.can_fail);
  return call.finish(result);
}

nb::object add_and_sum(nb::handle first, nb::handle second, nb::handle out) {
  array_call call;
  const array_view a = call.read(first, "a");
  const array_view b = call.read(second, "b");
  add_sum_options options;
  if (!out.is_none()) options.out = call.write(out, "out");
  const auto described = detail::describe_add_sum(a, call.wish());
  const output total = call.allocate(described.type, described.shape);
  call.run([&](const context& where) { add_sum(where, a, b, total.view, options); }, described.can_fail);
  return call.finish(total);
}

}  // namespace

void bind_reduce(nb::module_& module) {
  bind_function(module, "reduce", reduce_array);
  bind_function(module, "reduce_products", reduce_products);
  bind_function(module, "dot", dot_arrays);
  bind_function(module, "add_sum", add_and_sum);
}

}  // namespace samebits::python

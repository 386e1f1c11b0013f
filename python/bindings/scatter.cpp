#include "samebits/scatter.hpp"

#include "api/checks.hpp"
#include "api/operation.hpp"
#include "array_call.hpp"
#include "module.hpp"
#include "options.hpp"

namespace samebits::python {
namespace {

std::int64_t find_size(array_call& call, const array_view& index) {
  std::int64_t size = 0;
  call.run([&](const context& where) { size = size_for_index(where, index); });
  return size;
}

void check_out_agrees(const array_view& out, int axis, nb::handle size, nb::handle type) {
  if (!size.is_none() && size_from(size, "size") != out.shape()[axis]) {
    throw value_error("size is " + std::to_string(size_from(size, "size")) + ", but out has " +
                      std::to_string(out.shape()[axis]) + " bins");
  }
  if (!type.is_none() && dtype_from(type) != out.type()) {
    throw type_error("dtype is " + detail::text_of(dtype_from(type)) + ", but out is " +
                     detail::text_of(out.type()));
  }
}

nb::object scatter_values(nb::handle values_array, nb::handle index_array, nb::handle size, nb::handle reduce,
                          nb::handle given_axis, nb::handle gather, nb::handle out, nb::handle accumulate,
                          nb::handle fill, nb::handle type, nb::handle skip_nan, nb::handle on_bad_index) {
  scatter_options options{.reduce = reduction_from(reduce),
                          .axis = int_from(given_axis, "axis"),
                          .accumulate = flag_from(accumulate),
                          .skip_nan = flag_from(skip_nan),
                          .on_bad_index = bad_index_from(on_bad_index)};
  if (!fill.is_none()) options.fill = scalar_from(fill, "fill");
  if (options.accumulate && out.is_none()) throw value_error("accumulate needs an out to add to");

  array_call call;
  const array_view values =
      call.read(values_array, "values", is_differentiable(options.reduce) ? role::values : role::keys);
  const array_view index = call.read_keys(index_array, "index");
  if (!gather.is_none()) options.gather = call.read_keys(gather, "gather");
  const int axis = detail::checked_axis(options.axis, values.rank());

  const auto run_into = [&](const mutable_array_view& bins) {
    call.run([&](const context& where) { scatter(where, values, index, bins, options); },
             options.on_bad_index == bad_index::raise ||
                 detail::may_overflow(options.reduce, values.type(), bins.type(), index.size(),
                                      options.accumulate));
  };
  if (!out.is_none()) {
    const mutable_array_view bins = call.write(out, "out");
    detail::require_rank(bins, "out", values.rank());
    check_out_agrees(bins, axis, size, type);
    run_into(bins);
    return nb::borrow(out);
  }
  extents shape = values.shape();
  shape[axis] = size.is_none() ? find_size(call, index) : size_from(size, "size");
  const output result = call.allocate(
      type.is_none() ? call.usual(result_type(options.reduce, values.type())) : dtype_from(type), shape,
      values.size());
  run_into(result.view);
  return call.finish(result);
}

nb::object group_values(nb::handle keys_array, nb::handle values_array, nb::handle reduce) {
  reduction operation = reduction_from(reduce);
  if (values_array.is_none()) {
    if (operation != reduction::sum && operation != reduction::count)
      throw value_error("the reduction \"" + std::string(name_of(operation)) + "\" needs values");
    operation = reduction::count;
  }
  array_call call;
  const array_view keys = call.read_keys(keys_array, "keys");
  const role use = is_differentiable(operation) ? role::values : role::keys;
  const array_view values = values_array.is_none() ? keys : call.read(values_array, "values", use);
  const group_by_options options{operation, call.usual(result_type(operation, values.type()))};
  std::optional<groups> found;
  call.run([&](const context& where) { found = group_by(where, keys, values, options); });
  const auto& [distinct, results] = *found;
  return nb::make_tuple(call.finish(call.copy(distinct)), call.finish(call.copy(results)));
}

}  // namespace

void bind_scatter(nb::module_& module) {
  bind_function(module, "scatter", scatter_values);
  bind_function(module, "group_by", group_values);
}

}  // namespace samebits::python

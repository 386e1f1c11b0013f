#include "samebits/scatter.hpp"

#include "array_call.hpp"
#include "module.hpp"
#include "options.hpp"

namespace samebits::python {
namespace {

// A CUDA graph cannot raise. If only a bad index can fail the call, the graph asserts on the GPU instead, as
// PyTorch's own kernels do.
bool asserts_in_graph(const context& where, const array_view& values, const array_view& bins,
                      scatter_options options) {
  options.on_bad_index = bad_index::drop;
  return detail::is_capturing(where) &&
         !detail::describe_scatter_into(values, bins, std::nullopt, options, {}).can_fail;
}

nb::object scatter_values(nb::handle values_array, nb::handle index_array, nb::handle given_size,
                          nb::handle reduce, nb::handle axis, nb::handle gather, nb::handle out,
                          nb::handle accumulate, nb::handle fill, nb::handle type, nb::handle skip_nan,
                          nb::handle on_bad_index, nb::handle weights, nb::handle ddof) {
  scatter_options options{.reduce = reduction_from(reduce),
                          .axis = int_from(axis, "axis"),
                          .accumulate = flag_from(accumulate),
                          .skip_nan = flag_from(skip_nan),
                          .on_bad_index = bad_index_from(on_bad_index),
                          .ddof = size_from(ddof, "ddof")};
  if (!fill.is_none()) options.fill = scalar_from(fill, "fill");
  if (options.accumulate && out.is_none()) throw value_error("accumulate needs an out to add to");
  std::optional<std::int64_t> size;
  if (!given_size.is_none()) size = size_from(given_size, "size");

  array_call call;
  const array_view values = call.read(values_array, "values", role_in(options.reduce));
  const detail::given_index index = call.read_groups_or_index(index_array, "index");
  options.gather = call.read_if_given(gather, "gather", role::index);
  options.weights = call.read_if_given(weights, "weights");
  options = index.options_for(options);
  const auto run_into = [&](const mutable_array_view& bins, bool can_fail) {
    const bool asserts =
        can_fail && call.device() >= 0 && asserts_in_graph(call.where(), values, bins, options);
    call.run(
        [&](const context& where) {
          detail::scatter_by_rules(where, values, index, bins, options, {.asserts = asserts});
        },
        can_fail && !asserts);
  };
  if (!out.is_none()) {
    const mutable_array_view bins = call.write(out, "out");
    const detail::result_wish wish = type.is_none() ? detail::result_wish{} : call.wish(type);
    run_into(bins, detail::describe_scatter_into(values, bins, size, options, wish).can_fail);
    return nb::borrow(out);
  }
  if (!size && index.groups != nullptr) size = index.groups->size();
  if (!size) call.run([&](const context& where) { size = size_for_index(where, index.array); });
  const auto described = detail::describe_scatter(values, *size, options, call.wish(type));
  const output result = call.allocate(described.type, described.shape, values.size());
  run_into(result.view, described.can_fail);
  return call.finish(result);
}

nb::object count_keys(nb::handle x, nb::handle weights_array, nb::handle minlength, nb::handle type) try {
  array_call call;
  const detail::given_index keys = call.read_groups_or_index(x, "x");
  const std::optional<array_view> weights = call.read_if_given(weights_array, "weights");
  const std::int64_t least_size = size_from(minlength, "minlength");
  const detail::result_wish wish = call.wish(type);
  std::vector<output> made;
  bool can_fail = false;
  call.run(
      [&](const context& where) {
        can_fail =
            detail::bincount_all(where, keys, weights, least_size, wish, call.maker(made, keys.array.size()));
      },
      can_fail);
  return call.finish(made.back());
} catch (const detail::bad_index_error& error) {
  const nb::object kind = nb::module_::import_("samebits._scatter").attr("NegativeKeyError");
  PyErr_SetString(kind.ptr(),
                  ("x" + error.element + ", but bincount needs keys that are not negative").c_str());
  throw nb::python_error();
}

// Gives the keys of each column, then the results. Each reduction is a tuple of its name, type, weights and
// ddof.
nb::list group_values(nb::handle key_arrays, nb::handle values_array, nb::handle reductions,
                      nb::handle skip_nan) {
  role use = role::constant;
  for (const nb::handle each : reductions) {
    const reduction operation = reduction_from(each[0]);
    if (values_array.is_none() && spec_of(operation).reads_values())
      throw value_error("the reduction \"" + std::string(name_of(operation)) + "\" needs values");
    use = std::max(use, role_in(operation));
  }
  array_call call;
  std::vector<array_view> keys;
  for (const nb::handle column : key_arrays) keys.push_back(call.read_index(column, "keys", role::constant));
  const array_view values = call.read_if_given(values_array, "values", use).value_or(keys.at(0));
  std::vector<group_by_options> asked;
  for (const nb::handle each : reductions) {
    const reduction operation = reduction_from(each[0]);
    const std::optional<array_view> weights = call.read_if_given(each[2], "weights");
    const dtype usual = weights ? result_type(operation, values.type(), weights->type())
                                : result_type(operation, values.type());
    asked.push_back({operation, call.wish(each[1]).type_for(usual), flag_from(skip_nan), weights,
                     size_from(each[3], "ddof")});
  }
  std::vector<output> made;
  call.run(
      [&](const context& where) { detail::group_by_into(where, keys, values, asked, call.maker(made)); });
  nb::list arrays;
  for (const output& each : made) arrays.append(call.finish(each));
  return arrays;
}

}  // namespace

void bind_scatter(nb::module_& module) {
  bind_function(module, "scatter", scatter_values);
  bind_function(module, "bincount", count_keys);
  bind_function(module, "group_by", group_values);
}

}  // namespace samebits::python

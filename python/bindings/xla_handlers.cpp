// What samebits.jax registers with XLA.
#include "module.hpp"
#include "xla_call.hpp"

namespace samebits::python {
namespace {

reduction reduction_of(const xla_call& call) {
  const std::string_view name = call.text("reduce");
  for (const detail::reduction_spec& spec : detail::reduction_specs) {
    if (spec.name == name) return static_cast<reduction>(&spec - detail::reduction_specs);
  }
  throw value_error("there is no reduction named " + std::string(name));
}

// JAX's counts are int32 by default, and too few elements to overflow one need not make a GPU wait.
bool is_small_count(reduction reduce, const array_view& values, dtype result) {
  return (reduce == reduction::count || values.type() == dtype::boolean) && size_of(result) >= 4 &&
         values.size() <= INT32_MAX;
}

void scatter_slices(const xla_call& call) {
  const array_view values = call.input(0);
  const mutable_array_view out = call.output();
  const scatter_options options{.reduce = reduction_of(call),
                                .axis = static_cast<int>(call.integer("axis")),
                                .on_bad_index = bad_index::drop};
  const bool can_fail = detail::describe_scatter_into(values, out, std::nullopt, options, {}).can_fail;
  scatter(call.where(), values, call.input(1), out, options);
  if (can_fail && !is_small_count(options.reduce, values, out.type())) call.where().wait();
}

void reduce_axes(const xla_call& call) {
  const array_view x = call.input(0);
  const mutable_array_view out = call.output();
  const reduction operation = reduction_of(call);
  const std::int64_t axis_bits = call.integer("axis_bits");
  extents axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if ((axis_bits >> axis & 1) != 0) axes.push_back(axis);
  }
  const reduce_options options{.axes = axes};
  const bool can_fail = detail::describe_reduce(operation, x, options, false, {out.type()}).can_fail;
  reduce(call.where(), operation, x, out, options);
  if (can_fail && !is_small_count(operation, x, out.type())) call.where().wait();
}

template <void (*Work)(const xla_call&), bool OnGpu>
xla::error* handler(const xla::frame* frame) {
  return serve(*frame, OnGpu, Work);
}

template <bool OnGpu>
nb::dict handlers() {
  nb::dict by_name;
  by_name["samebits_scatter"] = nb::capsule(reinterpret_cast<void*>(handler<scatter_slices, OnGpu>));
  by_name["samebits_reduce"] = nb::capsule(reinterpret_cast<void*>(handler<reduce_axes, OnGpu>));
  return by_name;
}

}  // namespace

void bind_xla_handlers(nb::module_& module) {
  module.def("xla_handlers", [](bool on_gpu) { return on_gpu ? handlers<true>() : handlers<false>(); });
}

}  // namespace samebits::python

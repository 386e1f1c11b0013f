#include "torch_kernel.hpp"

#include "array_call.hpp"
#include "images/images.hpp"
#include "module.hpp"
#include "options.hpp"

namespace samebits::python {
namespace {

// The first tensor names the device. The others must be there too.
class kernel_call {
 public:
  kernel_call(nb::handle first, nb::handle stream)
      : first_(import_array(first, "a tensor", role::constant)),
        where_(kernel_context(first_.device, static_cast<CUstream_st*>(PyLong_AsVoidPtr(stream.ptr())),
                              first_.device < 0 ? nullptr : first_.from.allocator())) {}

  const context& where() const { return where_; }
  const mutable_array_view& first() const { return first_.view; }

  mutable_array_view view(nb::handle tensor, const char* name) {
    imported_array found = import_array(tensor, name, role::constant);
    if (found.device != first_.device)
      throw value_error(std::string(name) + " is on " + device_name(found.device) + ", but must be on " +
                        device_name(first_.device));
    owners_.push_back(std::move(found.owner));
    return found.view;
  }

  std::optional<mutable_array_view> view_if_given(nb::handle tensor, const char* name) {
    return tensor.is_none() ? std::nullopt : std::optional(view(tensor, name));
  }

  template <class Three>
  Three three_views(nb::handle tensors, const char* name) {
    return {view(nb::object(tensors[0]), name), view(nb::object(tensors[1]), name),
            view(nb::object(tensors[2]), name)};
  }

 private:
  imported_array first_;
  context where_;
  std::vector<nb::object> owners_;
};

void update_in_kernel(nb::handle out, nb::handle axis, nb::handle index_tensor, nb::handle values_tensor,
                      nb::handle way, nb::handle reduce, nb::handle indices, nb::handle gather,
                      nb::handle weights, nb::handle stream) {
  kernel_call call(out, stream);
  const array_view index = call.view(index_tensor, "index");
  const array_view values = call.view(values_tensor, "values");
  const update_options how{static_cast<update_way>(nb::cast<int>(way)),
                           reduction_from(reduce),
                           int_from(axis, "dim"),
                           static_cast<index_rule>(nb::cast<int>(indices)),
                           call.view_if_given(gather, "gather"),
                           call.view_if_given(weights, "weights")};
  const released_gil unlocked;
  update(call.where(), values, index, call.first(), how);
}

void reduce_in_kernel(nb::handle out, nb::handle operation, nb::handle x_tensor, nb::handle weights,
                      nb::handle stream) {
  kernel_call call(out, stream);
  const array_view x = call.view(x_tensor, "x");
  const reduction chosen = reduction_from(operation);
  const reduce_options options{.weights = call.view_if_given(weights, "weights")};
  const released_gil unlocked;
  reduce(call.where(), chosen, x, call.first(), options);
}

void join_index(nb::handle joint, nb::handle earlier_tensor, nb::handle index, nb::handle length,
                nb::handle step, nb::handle counts_from_end, nb::handle stream) {
  kernel_call call(joint, stream);
  const detail::indexed_axis axis{call.view(index, "index"), nb::cast<std::int64_t>(length),
                                  nb::cast<std::int64_t>(step), flag_from(counts_from_end)};
  const std::optional<array_view> earlier = call.view_if_given(earlier_tensor, "earlier");
  const released_gil unlocked;
  detail::join_index(call.where(), axis, earlier, call.first());
}

void count_in_scaled_bins(nb::handle counts, nb::handle x_tensor, nb::handle low, nb::handle high,
                          nb::handle stream) {
  kernel_call call(counts, stream);
  const array_view x = call.view(x_tensor, "x");
  const std::array limits{nb::cast<double>(low), nb::cast<double>(high)};
  const released_gil unlocked;
  detail::count_in_scaled_bins(call.where(), x, limits[0], limits[1], call.first());
}

void scatter_separably(nb::handle out, nb::handle values_tensor, nb::handle channels_last,
                       nb::handle table_list, nb::handle stream) {
  kernel_call call(out, stream);
  const array_view values = call.view(values_tensor, "values");
  const bool has_inner_axis = flag_from(channels_last);
  std::vector<detail::tap_table> tables;
  for (const nb::handle table : table_list)
    tables.push_back(call.three_views<detail::tap_table>(table, "a table"));
  const released_gil unlocked;
  detail::scatter_separably(call.where(), values, tables, call.first(), has_inner_axis);
}

// The rule is the last four members of sampled_images.
bool trace_samples(nb::handle images, nb::handle points, nb::handle gradients, nb::handle rule,
                   nb::handle to_images, nb::handle taps, nb::handle to_points, nb::handle stream) {
  kernel_call call(images, stream);
  const detail::sampled_images given{
      call.first(),           call.view(points, "points"), call.view(gradients, "gradients"),
      nb::cast<int>(rule[0]), nb::cast<bool>(rule[1]),     nb::cast<bool>(rule[2]),
      nb::cast<bool>(rule[3])};
  detail::sample_results wanted{.to_images = call.view_if_given(to_images, "to_images"),
                                .to_points = call.view_if_given(to_points, "to_points")};
  if (!taps.is_none()) wanted.taps = call.three_views<detail::point_taps>(taps, "taps");
  const released_gil unlocked;
  return detail::trace_samples(call.where(), given, wanted);
}

extents lengths_in(nb::handle list) {
  extents lengths;
  for (const nb::handle length : list) lengths.push_back(nb::cast<std::int64_t>(length));
  return lengths;
}

void trace_boxes(nb::handle rows, nb::handle images, nb::handle bins, nb::handle most_samples,
                 nb::handle clamps, nb::handle tap_tensors, nb::handle stream) {
  kernel_call call(rows, stream);
  const detail::aligned_boxes given{call.first(), lengths_in(images), lengths_in(bins),
                                    lengths_in(most_samples), flag_from(clamps)};
  const auto taps = call.three_views<detail::point_taps>(tap_tensors, "taps");
  const released_gil unlocked;
  detail::trace_boxes(call.where(), given, taps);
}

// Lasts as long as the process. Its arguments are the kind of error that the library found, and the message.
nb::handle declined;

[[noreturn]] void decline(PyObject* kind, const std::string& message) {
  PyErr_SetObject(declined.ptr(), nb::make_tuple(nb::handle(kind), message.c_str()).ptr());
  throw nb::python_error();
}

// What the library refuses, before it writes anything, is a call that the kernel declines.
template <auto Function, class... Arguments>
auto declining(Arguments... arguments) {
  try {
    return Function(arguments...);
  } catch (const detail::bad_index_error& error) {
    decline(PyExc_IndexError, error.array + error.element + error.range);
  } catch (const type_error& error) {
    decline(PyExc_TypeError, error.what());
  } catch (const value_error& error) {
    decline(PyExc_ValueError, error.what());
  }
}

template <auto Function>
void bind_kernel(nb::module_& module, const char* name) {
  [&]<class Result, class... Arguments>(Result (*)(Arguments...)) {
    bind_function(module, name, declining<Function, Arguments...>);
  }(Function);
}

}  // namespace

context kernel_context(int device, CUstream_st* stream, std::shared_ptr<scratch_allocator> allocator) {
  context where = device < 0 ? context::cpu() : context::cuda(stream, device);
  where.set_scratch_limit(settings.scratch_limit);
  where.set_allocator(std::move(allocator));
  detail::force_strategy(where, settings.forced_strategy);
  return where;
}

void update(const context& where, const array_view& values, const array_view& index,
            const mutable_array_view& out, const update_options& how) {
  const detail::index_rules rules{.negatives_count_from_end = how.indices == index_rule::from_either_end,
                                  .asserts = where.is_cuda() && how.indices != index_rule::checked &&
                                             how.indices != index_rule::drop_bad};
  if (how.way == update_way::write) {
    detail::write_by_rules(where, values, index, out, how.axis, rules);
  } else if (how.way == update_way::wrapping_add) {
    detail::add_wrapping(where, values, index, out, how.axis, rules);
  } else if (how.way == update_way::without_old) {
    detail::scatter_without_old(where, values, index, out, how.reduce, how.axis, rules);
  } else {
    scatter_options options{
        .reduce = how.reduce,
        .axis = how.axis,
        .gather = how.gather,
        .accumulate = how.way == update_way::with_old,
        .on_bad_index = how.indices == index_rule::drop_bad ? bad_index::drop : bad_index::raise,
        .weights = how.weights};
    if (how.reduce == reduction::mean && !options.accumulate) options.fill = 0.0;
    detail::scatter_by_rules(where, values, index, out, options, rules);
  }
  if (how.indices == index_rule::checked) where.wait();
}

void bind_torch_kernel(nb::module_& module) {
  declined = PyErr_NewExceptionWithDoc(
      "samebits._core.Declined",
      "A kernel does not take a call, and has written nothing. Its arguments are a kind of error, and why.",
      nullptr, nullptr);
  module.attr("Declined") = declined;
  bind_kernel<update_in_kernel>(module, "update_in_kernel");
  bind_kernel<reduce_in_kernel>(module, "reduce_in_kernel");
  bind_kernel<join_index>(module, "join_index");
  bind_kernel<count_in_scaled_bins>(module, "count_in_scaled_bins");
  bind_kernel<scatter_separably>(module, "scatter_separably");
  bind_kernel<trace_boxes>(module, "trace_boxes");
  bind_kernel<trace_samples>(module, "trace_samples");
}

}  // namespace samebits::python

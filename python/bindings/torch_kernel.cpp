// Calls for kernels that lie below PyTorch's autograd and tracers. Those layers have seen the call
// already, so these ask nothing about gradients and count no write. They never wait for a GPU.
#include "array_call.hpp"
#include "device_array.hpp"
#include "module.hpp"
#include "options.hpp"

namespace samebits::python {
namespace {

// As `Indices` in samebits/torch/_switch/engine.py numbers them.
enum class index_rule : std::uint8_t { from_start, from_either_end, drop_bad };

// The first tensor names the device. The others must be there too.
class kernel_call {
 public:
  kernel_call(nb::handle first, nb::handle stream)
      : first_(import_array(first, "a tensor", role::constant)),
        where_(first_.device < 0 ? context::cpu()
                                 : context::cuda(static_cast<CUstream_st*>(PyLong_AsVoidPtr(stream.ptr())),
                                                 first_.device)) {
    where_.set_scratch_limit(settings.scratch_limit);
    if (first_.device >= 0) where_.set_allocator(first_.from.allocator());
    detail::force_strategy(where_, settings.forced_strategy);
  }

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

void scatter_in_kernel(nb::handle out, nb::handle axis, nb::handle index_tensor, nb::handle values_tensor,
                       nb::handle reduce, nb::handle accumulate, nb::handle rule_number, nb::handle gather,
                       nb::handle weights, nb::handle stream) {
  kernel_call call(out, stream);
  const array_view index = call.view(index_tensor, "index");
  const array_view values = call.view(values_tensor, "values");
  const auto rule = static_cast<index_rule>(int_from(rule_number, "indices"));
  scatter_options options{.reduce = reduction_from(reduce),
                          .axis = int_from(axis, "dim"),
                          .accumulate = flag_from(accumulate),
                          .on_bad_index = rule == index_rule::drop_bad ? bad_index::drop : bad_index::raise};
  options.gather = call.view_if_given(gather, "gather");
  options.weights = call.view_if_given(weights, "weights");
  // PyTorch gives 0 for the mean of nothing.
  if (options.reduce == reduction::mean && !options.accumulate) options.fill = 0.0;

  const released_gil unlocked;
  detail::scatter_by_rules(
      call.where(), values, index, call.first(), options,
      {.negatives_count_from_end = rule == index_rule::from_either_end, .asserts = call.where().is_cuda()});
}

void scatter_separably(nb::handle out, nb::handle values_tensor, nb::handle table_list, nb::handle stream) {
  kernel_call call(out, stream);
  const array_view values = call.view(values_tensor, "values");
  std::vector<detail::tap_table> tables;
  for (const nb::handle table : table_list)
    tables.push_back(call.three_views<detail::tap_table>(table, "a table"));
  const released_gil unlocked;
  detail::scatter_separably(call.where(), values, tables, call.first());
}

void trace_samples(nb::handle images, nb::handle points, nb::handle gradients, nb::handle pixels_per_axis,
                   nb::handle aligns_corners, nb::handle reflects, nb::handle clamps, nb::handle tap_tensors,
                   nb::handle slopes_tensor, nb::handle stream) {
  kernel_call call(images, stream);
  const detail::sampled_images given{call.first(),
                                     call.view(points, "points"),
                                     call.view(gradients, "gradients"),
                                     int_from(pixels_per_axis, "pixels_per_axis"),
                                     flag_from(aligns_corners),
                                     flag_from(reflects),
                                     flag_from(clamps)};
  std::optional<detail::point_taps> taps;
  if (!tap_tensors.is_none()) taps = call.three_views<detail::point_taps>(tap_tensors, "taps");
  const std::optional<mutable_array_view> slopes = call.view_if_given(slopes_tensor, "slopes");
  const released_gil unlocked;
  detail::trace_samples(call.where(), given, taps, slopes);
}

// In the library's own memory, for work on this stream only.
nb::object copy_in_kernel(nb::handle tensor, nb::handle stream) {
  const kernel_call call(tensor, stream);
  const buffer copy(call.where(), call.first().type(), call.first().shape());
  detail::copy_array(call.where(), call.first(), copy.view());
  return nb::cast(new device_array{call.where(), copy}, nb::rv_policy::take_ownership);
}

}  // namespace

void bind_torch_kernel(nb::module_& module) {
  bind_function(module, "scatter_in_kernel", scatter_in_kernel);
  bind_function(module, "scatter_separably", scatter_separably);
  bind_function(module, "trace_samples", trace_samples);
  bind_function(module, "copy_in_kernel", copy_in_kernel);
}

}  // namespace samebits::python

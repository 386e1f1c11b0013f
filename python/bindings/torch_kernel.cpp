// A scatter for kernels that lie below PyTorch's autograd and tracers. Those layers have seen the call
// already, so this asks nothing about gradients and counts no write. It never waits for a GPU.
#include "array_call.hpp"
#include "module.hpp"
#include "options.hpp"

namespace samebits::python {
namespace {

// As `Indices` in samebits/torch/_switch/engine.py numbers them.
enum class index_rule : std::uint8_t { from_start, from_either_end, drop_bad };

context context_on(int device, nb::handle stream, const library& torch) {
  context where = device < 0
                      ? context::cpu()
                      : context::cuda(static_cast<CUstream_st*>(PyLong_AsVoidPtr(stream.ptr())), device);
  where.set_scratch_limit(settings.scratch_limit);
  if (device >= 0) where.set_allocator(torch.allocator());
  detail::force_strategy(where, settings.forced_strategy);
  return where;
}

void scatter_in_kernel(nb::handle out_tensor, nb::handle axis, nb::handle index_tensor,
                       nb::handle values_tensor, nb::handle reduce, nb::handle accumulate,
                       nb::handle rule_number, nb::handle gather_tensor, nb::handle stream) {
  const imported_array out = import_array(out_tensor, "out", role::constant);
  const auto beside_out = [&](nb::handle tensor, const char* name) {
    imported_array found = import_array(tensor, name, role::constant);
    if (found.device != out.device)
      throw value_error(std::string(name) + " is on " + device_name(found.device) + ", but out is on " +
                        device_name(out.device));
    return found;
  };
  const imported_array index = beside_out(index_tensor, "index");
  const imported_array values = beside_out(values_tensor, "values");
  const imported_array gather = gather_tensor.is_none() ? index : beside_out(gather_tensor, "gather");

  const auto rule = static_cast<index_rule>(int_from(rule_number, "indices"));
  scatter_options options{.reduce = reduction_from(reduce),
                          .axis = int_from(axis, "dim"),
                          .accumulate = flag_from(accumulate),
                          .on_bad_index = rule == index_rule::drop_bad ? bad_index::drop : bad_index::raise};
  if (!gather_tensor.is_none()) options.gather = gather.view;
  // PyTorch gives 0 for the mean of nothing.
  if (options.reduce == reduction::mean && !options.accumulate) options.fill = 0.0;

  const context where = context_on(out.device, stream, out.from);
  const released_gil unlocked;
  detail::scatter_by_rules(
      where, values.view, array_view(index.view), out.view, options,
      {.negatives_count_from_end = rule == index_rule::from_either_end, .asserts = out.device >= 0});
}

}  // namespace

void bind_torch_kernel(nb::module_& module) { bind_function(module, "scatter_in_kernel", scatter_in_kernel); }

}  // namespace samebits::python

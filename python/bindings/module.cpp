#include "module.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "array_call.hpp"
#include "options.hpp"
#include "plain_tensor.hpp"

namespace samebits::python {
namespace {

// nanobind's own translation of their standard bases is right for the other errors.
void translate_error(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const detail::bad_index_error& error) {
    const std::string advice = error.needs_more_bins ? "; raise size" : "; correct it";
    PyErr_SetString(
        PyExc_IndexError,
        (error.array + error.element + error.range + advice + ", or pass on_bad_index=\"drop\"").c_str());
  } catch (const type_error& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const memory_error& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  }
}

void force_strategy(const std::string& name) {
  const std::vector<std::string> names = detail::strategy_names();
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw value_error("there is no strategy named " + name);
  settings.forced_strategy = static_cast<int>(found - names.begin());
}

void set_scratch_limit(nb::handle bytes) {
  settings.scratch_limit = bytes.is_none() ? SIZE_MAX : bytes_from(bytes, "the scratch limit");
}

void set_threads(nb::handle count) { set_num_threads(int_from(count, "the number of threads")); }

// PyTorch's dispatcher calls the library on threads that Python may never have seen.
void reclaim_memory() {
  const held_gil resumed;
  const nb::gil_scoped_acquire locked;
  empty_library_caches();
}

std::string describe_device(int device) {
  return (device < 0 ? context::cpu() : context::cuda(nullptr, device)).description();
}

}  // namespace
}  // namespace samebits::python

NB_MODULE(_core, module) {
  using namespace samebits::python;
  // Other libraries may still hold our arrays when the interpreter exits.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  find_python_helpers();
  samebits::detail::set_memory_reclaimer(reclaim_memory);

  module.attr("version") = SAMEBITS_VERSION;
  module.def("built_with_cuda", samebits::built_with_cuda);
  module.def("cuda_device_count", samebits::cuda_device_count);
  module.def("describe_device", describe_device);
  module.def("get_num_threads", samebits::get_num_threads);
  bind_function(module, "set_num_threads", set_threads);
  module.def("force_strategy", force_strategy);
  module.def("strategy_names", samebits::detail::strategy_names);
  bind_function(module, "set_scratch_limit", set_scratch_limit);
  module.def("current_cuda_device", samebits::detail::current_cuda_device);
  module.def("recognize_tensors", recognize_tensors);
  nb::class_<default_float_mode>(module, "DefaultFloatMode")
      .def(nb::init<>())
      .def("__enter__", [](const default_float_mode&) {})
      .def("__exit__", [](default_float_mode& mode, const nb::args&) { mode.held.reset(); });

  bind_accumulators(module);
  bind_cells(module);
  bind_demo(module);
  bind_device_array(module);
  bind_groups(module);
  bind_hash(module);
  bind_histogram(module);
  bind_reduce(module);
  bind_scatter(module);
  bind_xla_handlers(module);
  bind_torch_gates(module);
  bind_torch_kernel(module);
}

#include "module.hpp"

#include <nanobind/stl/string.h>

#include "array_call.hpp"
#include "options.hpp"

namespace samebits::python {
namespace {

// nanobind's own translation of their standard bases is right for the other errors.
void translate_error(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const type_error& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const memory_error& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  }
}

void force_named_strategy(const std::string& name) {
  for (const detail::strategy method : detail::all_strategies) {
    if (name_of(method) == name) return force_strategy(method);
  }
  throw value_error("there is no strategy named " + name);
}

nb::list strategy_names() {
  nb::list names;
  for (const detail::strategy method : detail::all_strategies) names.append(std::string(name_of(method)));
  return names;
}

void set_threads(nb::handle count) { set_num_threads(int_from(count, "the number of threads")); }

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

  module.attr("version") = SAMEBITS_VERSION;
  module.def("built_with_cuda", samebits::built_with_cuda);
  module.def("cuda_device_count", samebits::cuda_device_count);
  module.def("describe_device", describe_device);
  module.def("get_num_threads", samebits::get_num_threads);
  bind_function(module, "set_num_threads", set_threads);
  module.def("force_strategy", force_named_strategy);
  module.def("strategy_names", strategy_names);

  bind_accumulators(module);
  bind_bincount(module);
  bind_demo(module);
  bind_device_array(module);
  bind_histogram(module);
  bind_reduce(module);
  bind_scatter(module);
}

// The parts of the module samebits._core.
#pragma once

#include <nanobind/nanobind.h>

namespace samebits::python {

void bind_accumulators(nanobind::module_& module);
void bind_bincount(nanobind::module_& module);
void bind_demo(nanobind::module_& module);
void bind_device_array(nanobind::module_& module);
void bind_histogram(nanobind::module_& module);
void bind_reduce(nanobind::module_& module);
void bind_scatter(nanobind::module_& module);

// Binds a function of Python objects, any of which may be None. Its Python wrapper names the arguments.
template <class Result, class... Arguments>
void bind_function(nanobind::module_& module, const char* name, Result (*function)(Arguments...)) {
  module.def(name, function, (static_cast<void>(sizeof(Arguments)), nanobind::arg().none())...);
}

}  // namespace samebits::python

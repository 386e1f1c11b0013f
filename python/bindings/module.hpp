// The parts of the module samebits._core.
#pragma once

#include "api/front_end.hpp"
#include "interpreter.hpp"

namespace samebits::python {

void bind_accumulators(nb::module_& module);
void bind_cells(nb::module_& module);
void bind_demo(nb::module_& module);
void bind_device_array(nb::module_& module);
void bind_groups(nb::module_& module);
void bind_hash(nb::module_& module);
void bind_histogram(nb::module_& module);
void bind_reduce(nb::module_& module);
void bind_scatter(nb::module_& module);
void bind_xla_handlers(nb::module_& module);
void bind_torch_gates(nb::module_& module);
void bind_torch_kernel(nb::module_& module);

// Turning lists and options into numbers rounds too, before the library is reached.
struct default_float_mode {
  std::shared_ptr<void> held = detail::hold_default_float_mode();
};

// Binds a function of Python objects, any of which may be None. Its Python wrapper names the arguments.
template <class Result, class... Arguments>
void bind_function(nb::module_& module, const char* name, Result (*function)(Arguments...)) {
  module.def(name, function, (static_cast<void>(sizeof(Arguments)), nb::arg().none())...,
             nb::call_guard<default_float_mode>());
}

}  // namespace samebits::python

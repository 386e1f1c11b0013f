// A gate is a kernel that stands over one of PyTorch's for the rest of the process. While the switch is off
// it passes every call on. While it is on, a call tries the operator's shortcut, and then its kernel in
// Python.
//
// Nothing is ever taken out of the dispatcher, whose tables other threads read without a lock. Turning the
// switch changes one flag.
#include <nanobind/stl/string.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <chrono>
#include <thread>

#include "module.hpp"
#include "torch_shortcuts.hpp"

namespace samebits::python {
namespace {

constexpr std::size_t most_gates = 384;

struct gate {
  torch::kernel original;
  torch::kernel in_python;
  torch::shortcut shortcut;
  std::size_t arguments;
  // The calls that the shortcut made exact.
  std::atomic<std::uint64_t> calls;
};

std::array<gate, most_gates> gates;
std::size_t gate_count = 0;
std::atomic<bool> is_on = false;
// The calls that may have found the switch off, and have not ended.
std::atomic<int> passing = 0;
// A function of no arguments, or null. It lasts as long as the process.
std::atomic<PyObject*> on_first_call = nullptr;

struct counted_as_passing {
  counted_as_passing() { ++passing; }
  ~counted_as_passing() { --passing; }
  counted_as_passing(const counted_as_passing&) = delete;
  counted_as_passing& operator=(const counted_as_passing&) = delete;
};

// The library throws before it writes. The kernel in Python then meets the same error, and knows what to do.
torch::outcome try_shortcut(const gate& passed, std::span<torch::value> arguments) {
  try {
    return passed.shortcut == nullptr ? torch::outcome::for_python : passed.shortcut(arguments);
  } catch (const std::exception&) {
    return torch::outcome::for_python;
  }
}

void announce_first_call() {
  PyObject* const function = on_first_call;
  if (function == nullptr) return;
  const nb::gil_scoped_acquire locked;
  try {
    call_python(function);
  } catch (nb::python_error& error) {
    error.discard_as_unraisable(function);
  }
}

void pass(gate& passed, const void* operator_handle, std::uint64_t keys, torch::stack* values) {
  if (!is_on) {
    const counted_as_passing counted;
    if (!is_on) return passed.original(operator_handle, keys, values);
  }
  const std::span<torch::value> arguments(values->end - passed.arguments, passed.arguments);
  const torch::outcome found = try_shortcut(passed, arguments);
  if (found == torch::outcome::for_python) return passed.in_python(operator_handle, keys, values);
  if (found == torch::outcome::for_pytorch) return passed.original(operator_handle, keys, values);
  if (found == torch::outcome::exact && passed.calls++ == 0) announce_first_call();
  for (torch::value& argument : arguments.subspan(1)) argument.release();
  values->end = arguments.data() + 1;
}

// Each gate has a function of its own and no functor. A thread that reads the dispatcher's entry while it
// changes may pair our function with PyTorch's functor, and is still right.
template <std::size_t Number>
void enter(void* /*functor*/, const void* operator_handle, std::uint64_t keys, torch::stack* values) {
  pass(gates[Number], operator_handle, keys, values);
}

constexpr auto entries = []<std::size_t... Numbers>(std::index_sequence<Numbers...>) {
  return std::array<torch::boxed_function, most_gates>{enter<Numbers>...};
}
(std::make_index_sequence<most_gates>());

// From what torch.library.get_kernel gives, which is kept for the rest of the process. Such an object starts
// with the address of a c10::SafeKernelFunction, which starts with the kernel.
torch::kernel kernel_in(nb::handle found) {
  return **reinterpret_cast<const torch::kernel* const*>(found.inc_ref().ptr() + 1);
}

// Returns the gate's number.
std::size_t add_gate(const std::string& space, const std::string& overload, int key, std::size_t arguments,
                     nb::handle original, nb::handle in_python) {
  if (gate_count == most_gates) throw std::length_error("there are too many gates");
  gate& added = gates[gate_count];
  added.original = kernel_in(original);
  added.in_python = kernel_in(in_python);
  added.shortcut = space == "aten" ? torch::shortcut_for(overload) : nullptr;
  added.arguments = arguments;
  const std::size_t dot = overload.find('.');
  torch::register_kernel(space + "::" + overload.substr(0, dot),
                         dot == std::string::npos ? "" : overload.substr(dot + 1), key, entries[gate_count]);
  return gate_count++;
}

// Returns once the calls that found the switch off have ended, so that the deterministic flag can be set
// without refusing one of them. The wait is bounded, since this thread may itself be inside such a call.
void open_gates() {
  is_on = true;
  if (passing <= 0) return;
  const released_gil unlocked;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  while (passing > 0 && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::microseconds(20));
}

nb::dict shortcut_calls() {
  nb::dict found;
  for (std::size_t number = 0; number < gate_count; ++number) {
    if (const std::uint64_t calls = gates[number].calls; calls != 0) found[nb::int_(number)] = calls;
  }
  return found;
}

}  // namespace

void bind_torch_gates(nb::module_& module) {
  pthread_atfork(nullptr, nullptr, [] { passing = 0; });
  module.def("load_torch", torch::load);
  module.def("add_gate", add_gate);
  module.def("announce_first_calls", [](nb::handle function) { on_first_call = function.inc_ref().ptr(); });
  module.def("open_gates", open_gates);
  module.def("close_gates", [] { is_on = false; });
  module.def("shortcut_calls", shortcut_calls);
}

}  // namespace samebits::python

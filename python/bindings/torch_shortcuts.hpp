// The everyday calls of the commonest operators, taken from PyTorch's dispatcher to the library with no
// Python. A shortcut takes only what is plainly right. Any other call goes to the operator's kernel in
// Python, which gives the same bits, and knows about odd shapes, complex numbers and errors.
#pragma once

#include "samebits/context.hpp"
#include "torch_abi.hpp"

namespace samebits::python::torch {

enum class outcome : std::uint8_t {
  exact,        // done, and the report counts it
  done,         // with no sum that could round
  for_pytorch,  // whose own kernel repeats, and is exact or has no sum
  for_python,
};

// If it does the work, it leaves the result in place of the first argument.
using shortcut = outcome (*)(std::span<value> arguments);

// On PyTorch's current stream, and with its memory. -1 is the CPU.
context context_of(int device);

void set_result(std::span<value> arguments, owned_value& result);

// By the name of an overload in aten. Null if it has none.
shortcut shortcut_for(std::string_view overload);

}  // namespace samebits::python::torch

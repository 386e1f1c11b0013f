// PyTorch's everyday tensors, read through DLPack's exchange functions without running any Python.
#pragma once

#include <optional>

#include "import_array.hpp"

namespace samebits::python {

// Does nothing for a PyTorch that has no such functions.
void recognize_tensors(nb::handle torch, nb::handle adapter);

// Nothing for any other array, or for a tensor that needs a closer look, which _libraries.py then takes.
std::optional<imported_array> import_plain_tensor(nb::handle array, const char* name, role use);

}  // namespace samebits::python

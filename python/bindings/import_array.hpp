// Views of Python's arrays. NumPy's and plain tensors are read in C++; samebits/_libraries.py describes all
// others.
#pragma once

#include <cstdint>

#include "library.hpp"

namespace samebits::python {

// _libraries.py numbers these alike.
enum class role : std::uint8_t {
  index,     // read, and must hold integers
  constant,  // read, and no gradient could flow back to it
  values,    // read
  out,       // written
};

constexpr bool has_gradient(role use) { return use == role::values || use == role::out; }

struct imported_array {
  mutable_array_view view;
  // The CUDA device's number, or -1 for the host.
  int device = -1;
  library from;
  // Keeps the memory alive.
  nb::object owner;
};

imported_array import_array(nb::handle array, const char* name, role use);

// From anything that names an element type: a NumPy or PyTorch dtype, a scalar type or a string.
dtype dtype_from(nb::handle name);

// Called once, as the module loads.
void find_python_helpers();

}  // namespace samebits::python

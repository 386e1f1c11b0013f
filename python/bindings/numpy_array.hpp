// NumPy's arrays, read and made through its C interface. That takes a small call a fraction of the time that
// attributes and the buffer protocol do.
#pragma once

#include <optional>

#include "import_array.hpp"

namespace samebits::python {

// Nothing for a subclass, or for a dtype other than NumPy's own object for one of our types.
std::optional<mutable_array_view> view_of_plain_numpy(nb::handle array, const char* name, role use);
// For any NumPy array whose elements are of this type.
mutable_array_view view_of_numpy(nb::handle array, dtype type, const char* name, role use);

std::optional<dtype> find_numpy_dtype(nb::handle candidate);
nb::object numpy_dtype(dtype type);

nb::object empty_numpy_array(dtype type, const extents& shape);
nb::object zeroed_numpy_array(dtype type, const extents& shape);

// Called once, as the module loads.
void find_numpy();

}  // namespace samebits::python

// Python's options as C++ values, with errors that name the option.
#pragma once

#include <cstdint>

#include "import_array.hpp"
#include "samebits/reduction.hpp"
#include "samebits/scalar.hpp"
#include "samebits/scatter.hpp"

namespace samebits::python {

int int_from(nb::handle value, const char* name);
// From 0 to 2^40.
std::int64_t size_from(nb::handle value, const char* name);
std::size_t bytes_from(nb::handle value, const char* name);
bool flag_from(nb::handle value);
scalar scalar_from(nb::handle value, const char* name);
reduction reduction_from(nb::handle name);
bad_index bad_index_from(nb::handle name);

constexpr const detail::reduction_spec& spec_of(reduction reduce) {
  return detail::reduction_specs[static_cast<int>(reduce)];
}

// The role of a reduction's values.
constexpr role role_in(reduction reduce) {
  return spec_of(reduce).has_gradient ? role::values : role::constant;
}

}  // namespace samebits::python

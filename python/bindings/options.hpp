// Python's options as C++ values, with errors that name the option.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>

#include "samebits/reduction.hpp"
#include "samebits/scalar.hpp"
#include "samebits/scatter.hpp"

namespace samebits::python {

namespace nb = nanobind;

int int_from(nb::handle value, const char* name);
// From 0 to 2^40.
std::int64_t size_from(nb::handle value, const char* name);
bool flag_from(nb::handle value);
scalar scalar_from(nb::handle value, const char* name);
reduction reduction_from(nb::handle name);
bad_index bad_index_from(nb::handle name);

// Whether the result has a gradient with respect to the values.
constexpr bool is_differentiable(reduction reduce) {
  return reduce == reduction::sum || reduce == reduction::mean || reduce == reduction::min ||
         reduce == reduction::max;
}

}  // namespace samebits::python

// An array on a GPU that needs no other library.
#pragma once

#include "samebits/buffer.hpp"

namespace samebits::python {

// Calls on it run on the device's default stream.
struct device_array {
  context where;
  buffer elements;
};

}  // namespace samebits::python

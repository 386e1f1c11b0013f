// An array on a GPU that needs no other library.
#pragma once

#include "api/front_end.hpp"

namespace samebits::python {

// Calls on it run on the device's default stream.
struct device_array {
  context where;
  buffer elements;
  // Another library has taken it, and gives it back without waiting for the work that it queued.
  bool is_shared = false;

  ~device_array() {
    if (is_shared) detail::retire_shared_memory(where.device(), elements);
  }
};

}  // namespace samebits::python

// Lets host arrays feed an accumulator on a GPU.
#pragma once

#include "api/call.hpp"

namespace samebits::detail {

// The array itself, or if it is in host memory and the call on a GPU, a copy in the call's scratch.
array_view on_device(call& running, const array_view& array, std::string_view name);

}  // namespace samebits::detail

// Lets host arrays feed an accumulator on a GPU.
#pragma once

#include "api/call.hpp"

namespace samebits::detail {

// Admits an array that is not empty. Unless it is dense and aligned, gives a copy that is, in the call's
// scratch.
array_view packed(call& running, const array_view& array, std::string_view name);

// The array itself, or if it is in host memory and the call on a GPU, a copy in the call's scratch.
array_view on_device(call& running, const array_view& array, std::string_view name);

}  // namespace samebits::detail

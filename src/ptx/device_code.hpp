// The PTX that the build makes of src/ptx/device.
#pragma once

#include <string_view>

namespace samebits::ptx {

extern const std::string_view pasted_ptx_for_sm_75;
extern const std::string_view pasted_ptx_for_sm_80;
extern const std::string_view kernels_ptx;

}  // namespace samebits::ptx

// The shortcuts for the backward passes of max pooling, over `Rank` axes of contiguous images.
#pragma once

#include "torch_shortcuts.hpp"

namespace samebits::python::torch {

// (grad_output, self, indices)
template <int Rank>
outcome adaptive_max_pool(std::span<value> arguments);

// (grad_output, self, kernel_size, output_size, indices)
template <int Rank>
outcome fractional_max_pool(std::span<value> arguments);

// (grad_output, self, kernel_size, stride, padding, dilation, ceil_mode, indices)
outcome max_pool3d(std::span<value> arguments);

}  // namespace samebits::python::torch

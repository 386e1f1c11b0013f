// The two usual ways for threads to update shared bins, which `samebits demo` runs beside ours.
#pragma once

#include <cstdint>
#include <span>

namespace samebits::python {

// For each element: ++counts[key] and sums[key] += value. All the arrays are on the host.
struct race {
  std::span<const std::int32_t> keys;
  std::span<const float> values;
  std::span<std::uint32_t> counts;
  std::span<float> sums;
  bool atomic;
};

// Returns the seconds that the updates took, without the copies to and from the GPU.
double race_on_gpu(const race& job);

}  // namespace samebits::python

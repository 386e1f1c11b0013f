// CUB's scan is NVIDIA's to test, so here it is the standard library's, run in the stream's order.
#pragma once

#include <numeric>

namespace cub {

struct DeviceScan {
  template <class T>
  static cudaError_t InclusiveSum(void* space, std::size_t& space_bytes, const T* from, T* to,
                                  std::size_t count, cudaStream_t stream) {
    space_bytes = 1;
    if (space == nullptr) return cudaSuccess;
    return samebits::emulator::run_in_stream(stream, [=] { std::inclusive_scan(from, from + count, to); });
  }
};

}  // namespace cub

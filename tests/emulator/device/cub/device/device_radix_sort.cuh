// CUB's sort is NVIDIA's to test, so here it is the standard library's, run in the stream's order.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace cub {

template <class T>
struct DoubleBuffer {
  T* d_buffers[2];
  int selector = 0;

  DoubleBuffer(T* current, T* alternate) : d_buffers{current, alternate} {}
};

struct DeviceRadixSort {
  template <class Key, class Value>
  static cudaError_t SortPairs(void* space, std::size_t& space_bytes, DoubleBuffer<Key>& keys,
                               DoubleBuffer<Value>& values, std::size_t count, int begin_bit, int end_bit,
                               cudaStream_t stream) {
    space_bytes = 1;
    if (space == nullptr) return cudaSuccess;
    const int from = keys.selector;
    keys.selector = values.selector = 1 - from;
    return samebits::emulator::run_in_stream(stream, [=] {
      const int above = 8 * sizeof(Key) - end_bit;
      std::vector<std::size_t> order(count);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(
          order, {}, [&](std::size_t at) { return keys.d_buffers[from][at] << above >> above >> begin_bit; });
      for (std::size_t at = 0; at < count; ++at) {
        keys.d_buffers[1 - from][at] = keys.d_buffers[from][order[at]];
        values.d_buffers[1 - from][at] = values.d_buffers[from][order[at]];
      }
    });
  }
};

}  // namespace cub

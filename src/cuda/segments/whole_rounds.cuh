// Slices that lie in order and equally far apart, in few instructions: no list to look in, and no end to
// check.
#pragma once

#include "cuda/loaders/pack.cuh"
#include "cuda/segments/segments.hpp"

namespace samebits::detail::cuda {

// Memory sends this much for any load.
inline constexpr uint32_t fetched_bytes = 64;

// Calls add(the first slice, rows) for InFlight slices at a time, which lie `step` apart. Returns where the
// rest begin.
template <class Loader, int InFlight, class Add>
__device__ __forceinline__ uint32_t for_each_whole_round(const std::byte* origin, int64_t slice_bytes,
                                                         segment span, uint32_t step, Add&& add) {
  const int64_t step_bytes = slice_bytes * step;
  // Narrow rows have too few bytes in flight. Between them, a block's threads ask for the round after next.
  const uint32_t ahead = 2 * InFlight * step + threadIdx.x * (InFlight - 1) * step / gather_threads;
  const uint32_t prefetch_end = std::abs(slice_bytes) < fetched_bytes ? span.end : 0;
  const std::byte* address = origin + span.begin * slice_bytes;
  uint32_t at = span.begin;
#pragma unroll 1
  for (; at + (InFlight - 1) * step < span.end; at += InFlight * step) {
    if (at + ahead < prefetch_end) prefetch_to_l2(address + ahead * slice_bytes);
    typename Loader::raw rows[InFlight];
#pragma unroll
    for (typename Loader::raw& row : rows) {
      row = Loader::template load<(sizeof(row) > sizeof(uint32_t))>(address);
      address += step_bytes;
    }
    add(at, rows);
  }
  return at;
}

}  // namespace samebits::detail::cuda

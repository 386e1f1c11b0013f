// Turns a warp's updates of one address into a single update. Memory applies those one at a time, so under
// contention this is worth up to 32 times.
#pragma once

#include "samebits/detail/bits.hpp"

#ifdef __CUDACC__

namespace samebits::detail::atomics {

__device__ __forceinline__ unsigned lane_in_warp() {
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

template <class T>
__device__ __forceinline__ T from_lane(unsigned lanes, T value, int lane) {
  unsigned pieces[divide_up<int>(sizeof(T), 4)] = {};
  ::memcpy(pieces, &value, sizeof(T));
  SAMEBITS_UNROLL
  for (unsigned& piece : pieces) piece = __shfl_sync(lanes, piece, lane);
  ::memcpy(static_cast<void*>(&value), pieces, sizeof(T));
  return value;
}

// Whether another lane has the first lane's target: a hint that costs far less than finding every match.
__device__ __forceinline__ bool looks_contended(unsigned lanes, const void* target) {
  const auto low_bits = static_cast<unsigned>(reinterpret_cast<uintptr_t>(target));
  return __popc(__ballot_sync(lanes, low_bits == __shfl_sync(lanes, low_bits, __ffs(lanes) - 1))) > 1;
}

// Merges the values of all lanes that name the same place. True in the one lane that holds their total.
template <class T, class Merge>
__device__ __forceinline__ bool merge_in_warp(unsigned lanes, const void* place, T& value, Merge&& merge) {
  const unsigned group = __match_any_sync(lanes, reinterpret_cast<unsigned long long>(place));
  const unsigned lane = lane_in_warp();
  // Each group is a linked list, and every round doubles the stretch of it that a lane has merged.
  int next = __ffs(group & (~1U << lane)) - 1;
  while (__any_sync(lanes, next >= 0)) {
    const int source = next >= 0 ? next : static_cast<int>(lane);
    const T other = from_lane(lanes, value, source);
    if (next >= 0) value = merge(value, other);
    next = __shfl_sync(lanes, next, source);
  }
  return __ffs(group) - 1 == static_cast<int>(lane);
}

// Calls `send(value)`, in fewer lanes if some share a place. `target` is the object that `place` lies in.
template <class T, class Merge, class Send>
__device__ __forceinline__ void send_combined(const void* target, const void* place, T value, Merge&& merge,
                                              Send&& send) {
  const unsigned lanes = __activemask();
  const bool contended = looks_contended(lanes, target);
  if (!contended || merge_in_warp(lanes, place, value, merge)) send(value);
  // A lane's next fence must cover the update that another lane sent for it.
  if (contended) __syncwarp(lanes);
}

}  // namespace samebits::detail::atomics

#endif

// Turns a warp's updates of one address into a single update. Memory applies those one at a time, so under
// contention this is worth up to 32 times.
#pragma once

#include "samebits/detail/bits.hpp"
#include "samebits/detail/intrinsics.hpp"

namespace samebits::detail::atomics {

#ifdef __CUDA_ARCH__

template <class T>
__device__ __forceinline__ T from_lane(unsigned lanes, T value, int lane) {
  unsigned pieces[divide_up<int>(sizeof(T), 4)] = {};
  ::memcpy(pieces, &value, sizeof(T));
  SAMEBITS_UNROLL
  for (unsigned& piece : pieces) piece = __shfl_sync(lanes, piece, lane);
  ::memcpy(static_cast<void*>(&value), pieces, sizeof(T));
  return value;
}

// Whether another lane has the last lane's target: a hint that costs far less than finding every match.
__device__ __forceinline__ bool looks_contended(unsigned lanes, const void* target) {
  const auto low_bits = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(target));
  return __popc(__ballot_sync(lanes, low_bits == __shfl_sync(lanes, low_bits, last_of(lanes)))) > 1;
}

// Merges the values within each `group` of lanes. True in the one lane that holds their total.
template <class T, class Merge>
__device__ __forceinline__ bool merge_in_warp(unsigned lanes, unsigned group, T& value, Merge&& merge) {
  const unsigned lane = lane_in_warp();
  // Each group is a linked list, and every round doubles the stretch of it that a lane has merged.
  int next = last_of(group & ~(~0U << lane));
  while (__any_sync(lanes, next >= 0)) {
    const int source = next >= 0 ? next : static_cast<int>(lane);
    const T other = from_lane(lanes, value, source);
    if (next >= 0) value = merge(value, other);
    next = __shfl_sync(lanes, next, source);
  }
  return group >> lane == 1;
}

#endif

// Calls `send(value)`: if `may_merge`, in fewer lanes where some share a place. `target` is the object that
// `place` lies in.
template <class T, class Merge, class Send>
SAMEBITS_INLINE void send_combined([[maybe_unused]] bool may_merge, [[maybe_unused]] const void* target,
                                   [[maybe_unused]] const void* place, T value,
                                   [[maybe_unused]] Merge&& merge, Send&& send) {
#ifdef __CUDA_ARCH__
  if (may_merge) {
    const unsigned lanes = __activemask();
    const bool contended = looks_contended(lanes, target);
    const unsigned group =
        contended ? __match_any_sync(lanes, reinterpret_cast<unsigned long long>(place)) : 0;
    if (!contended || merge_in_warp(lanes, group, value, merge)) send(value);
    // A lane's next fence must cover the update that another lane sent for it. Lanes with other masks may
    // have joined during `send`, and the warp deadlocks if the assembler takes the mask to be the same in
    // all of them. The lane's own bit, which the group has already, keeps it from that.
    if (contended) __syncwarp(group | 1U << lane_in_warp());
    return;
  }
#endif
  send(value);
}

}  // namespace samebits::detail::atomics

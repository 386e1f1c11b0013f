// Which slices each bin gathers, and how long segments are shared out.
#pragma once

#include "cuda/strategies.hpp"
#include "cuda/totals/thread_total.cuh"

namespace samebits::detail::cuda {

struct segment {
  int64_t key = 0;
  int64_t begin = 0;
  int64_t end = 0;
};

struct segment_list {
  segments_plan plan;
  // All null without keys: the one segment is then every slice, in order.
  const uint32_t* keys;
  const uint32_t* starts;
  // Positions in sorted order; or, for a loader that needs no position, the source's slices, gathered
  // already.
  const uint32_t* order;
  bool is_gathered;
  bin_table slots;

  __device__ __forceinline__ segment of_key(const job& work, int64_t key) const {
    if (keys == nullptr) return {0, 0, work.shape.length};
    return key < work.keys.size ? segment{key, starts[key], starts[key + 1]} : segment{};
  }

  __device__ __forceinline__ segment around(const job& work, int64_t at) const {
    return of_key(work, keys == nullptr ? 0 : keys[at]);
  }
  __device__ __forceinline__ bool is_long(const segment& span) const {
    return span.end - span.begin > plan.chunk_length;
  }

  // A long segment holds the start of at least one chunk, and takes the slot of the first.
  __device__ __forceinline__ int64_t slot_of(const segment& span) const {
    return divide(span.begin + plan.chunk_length - 1, plan.chunk_length).quotient;
  }

  __device__ __forceinline__ int64_t slot_bin(const job& work, const element_place& place) const {
    return (place.outer * plan.slots + place.along) * work.shape.inner + place.inner;
  }

  // A chunk can meet two long segments, one at each end. Those pieces are numbered first, then the keys.
  SAMEBITS_INLINE int64_t pieces() const { return keys == nullptr ? plan.chunks : 2 * plan.chunks; }
};

// One thread's work: part or all of a segment, for the columns from `inner` on.
struct segment_share {
  segment span;
  int64_t outer;
  int64_t inner;
  // Negative for a whole segment.
  int64_t slot;

  __device__ __forceinline__ destination target(const job& work, const segment_list& list) const {
    return {bin_at(work, {outer, 0, inner}, span.key),
            slot < 0 ? -1 : list.slot_bin(work, {outer, slot, inner})};
  }
};

__device__ __forceinline__ bool find_share(const job& work, const segment_list& list, int64_t number,
                                           segment_share& share) {
  if (number >= list.pieces()) {
    share.span = list.of_key(work, number - list.pieces());
    share.slot = -1;
    return !list.is_long(share.span);
  }
  const bool is_tail = number >= list.plan.chunks;
  const int64_t begin = (is_tail ? number - list.plan.chunks : number) * list.plan.chunk_length;
  const int64_t end = smaller(begin + list.plan.chunk_length, work.shape.length);
  const segment whole = list.around(work, is_tail ? end - 1 : begin);
  share.span = {whole.key, larger(begin, whole.begin), smaller(end, whole.end)};
  share.slot = list.slot_of(whole);
  return list.is_long(whole) && (!is_tail || whole.begin > begin);
}

// Fills in the list's keys, starts and order.
void sort_slices(const pass& current, segment_list& list);

}  // namespace samebits::detail::cuda

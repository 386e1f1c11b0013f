// What the ways to group slices share. Each block has a stretch of the slices and a range of the keys.
#pragma once

#include "cuda/runtime/grid.cuh"
#include "cuda/segments/segments.hpp"

namespace samebits::detail::cuda {

inline constexpr int grouping_threads = max_block_threads;
inline constexpr int keys_in_flight = 4;
inline constexpr int tile_shift = 12;
static_assert(keys_in_flight * grouping_threads == 1 << tile_shift);

struct grouping {
  grouping_plan plan;
  group_arrays groups;
  uint32_t* tickets;
  // How many slices each block's range of keys has.
  uint32_t* range_sizes;
  // For each range and stretch, where the one's slices lie among the other's.
  uint32_t* runs;
  block_votes disorder;
  block_votes crowding;
  void* cleared;
  int64_t cleared_bytes;
  uint32_t length;
  uint32_t size;

  __device__ __forceinline__ int range_shift() const { return bit_width(size / gridDim.x); }
  __device__ __forceinline__ bool has_range() const { return blockIdx.x <= size >> range_shift(); }
  __device__ __forceinline__ uint32_t stretch() const { return round_up(divide_up(length, gridDim.x), 32U); }

  // Calls visit(first, end) for this thread's turns at the slices first + i * grouping_threads.
  template <class Visit>
  __device__ __forceinline__ void for_each_tile(Visit&& visit) const {
    const uint32_t end = smaller((blockIdx.x + 1) * stretch(), length);
#pragma unroll 1
    for (uint32_t first = blockIdx.x * stretch(); first < end; first += 1 << tile_shift)
      visit(first + threadIdx.x, end);
  }
};

// Each step has its own use for these.
struct grouping_memory {
  static constexpr int key_shift = 13;

  uint32_t per_key[1 << key_shift];
  uint32_t per_block[2][grouping_threads];
};

__device__ __forceinline__ grouping_memory& memory_for_grouping() {
  __shared__ grouping_memory memory;
  return memory;
}

__device__ __noinline__ inline void list_pieces(const grouping& task, uint32_t key, segment span) {
  const uint32_t count = divide_up(span.end - span.begin, task.plan.piece_slices);
  const uint32_t slices = divide_up(span.end - span.begin, count);
  group_summary& summary = *task.groups.summary;
  const uint32_t first = atomicAdd(&summary.pieces, count);
  const uint32_t first_slot = count > 1 ? atomicAdd(&summary.slots, count) : 0;
#pragma unroll 1
  for (uint32_t number = 0; number < count; ++number) {
    const uint32_t begin = smaller(span.begin + number * slices, span.end);
    task.groups.pieces[first + number] = {key,    begin, smaller(begin + slices, span.end),
                                          number, count, first_slot};
  }
}

// By the whole block, for its range: turns the keys' counts into their starts, there and in the groups.
__device__ __forceinline__ void add_up_starts(const grouping& task, uint32_t* counts, uint32_t placed) {
  const uint32_t first_key = blockIdx.x << task.range_shift();
  const uint32_t keys = smaller(1U << task.range_shift(), task.size + 1 - first_key);
#pragma unroll 1
  for (uint32_t first = 0; first < keys; first += 1 << tile_shift) {
    const uint32_t own_first = first + keys_in_flight * threadIdx.x;
    uint32_t own_counts[keys_in_flight];
    uint32_t own = 0;
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i)
      own += own_counts[i] = own_first + i < keys ? counts[own_first + i] : 0;
    __syncthreads();
    const auto [before, total] = prefix_in_block(own);
    uint32_t begin = placed + before;
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      const uint32_t key = first_key + own_first + i;
      if (own_first + i < keys) counts[own_first + i] = task.groups.starts[key] = begin;
      if (own_counts[i] > task.groups.short_limit) list_pieces(task, key, {begin, begin + own_counts[i]});
      begin += own_counts[i];
    }
    placed += total;
  }
}

}  // namespace samebits::detail::cuda

// What the ways to group slices share.
#pragma once

#include "cuda/runtime/grid.cuh"
#include "cuda/segments/segments.hpp"

namespace samebits::detail::cuda {

inline constexpr int keys_in_flight = most_tile_slices / max_block_threads;
inline constexpr int tile_shift = 12;
static_assert(most_tile_slices == 1 << tile_shift);

// The slices that a block takes at once.
struct slice_tile {
  uint32_t number;
  uint32_t begin;
  uint32_t end;

  __device__ __forceinline__ uint32_t slice(int i) const { return begin + i * blockDim.x + threadIdx.x; }
  __device__ __forceinline__ bool has(int i) const { return slice(i) < end; }
};

struct grouping {
  grouping_plan plan;
  group_arrays groups;
  uint32_t* tickets;
  // Only for grouping by tickets: how many slices each block's share of the keys has.
  uint32_t* range_sizes;
  // For each range of keys and each tile, a range_run that says where in the tile that range's slices lie.
  uint32_t* runs;
  block_votes findings;
  block_votes crowding;
  void* cleared;
  int64_t cleared_bytes;
  uint32_t length;
  uint32_t size;

  __device__ __forceinline__ slice_tile tile(uint32_t number) const {
    return {number, number * plan.tile_slices, smaller((number + 1) * plan.tile_slices, length)};
  }

  // Calls visit(tile) for each of this block's tiles.
  template <class Visit>
  __device__ __forceinline__ void for_each_tile(Visit&& visit) const {
#pragma unroll 1
    for (uint32_t number = blockIdx.x; number < plan.tiles; number += gridDim.x) visit(tile(number));
  }

  // Past the end of the tile, the key is `size`.
  __device__ __forceinline__ void load_copied_keys(const slice_tile& from,
                                                   uint32_t (&keys)[keys_in_flight]) const {
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) keys[i] = from.has(i) ? groups.keys[from.slice(i)] : size;
  }
};

// A block's shared memory. Each step of the grouping has its own use for these arrays.
struct grouping_memory {
  uint32_t per_key[most_range_keys];
  uint32_t per_block[2][max_block_threads];
};
static_assert(sizeof(grouping_memory) == grouping_shared_bytes);

__device__ __forceinline__ grouping_memory& memory_for_grouping() {
  return *reinterpret_cast<grouping_memory*>(dynamic_shared_memory());
}

// Cuts a long segment into pieces of about equal length, each of which a block will gather.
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

// By the whole block, after a barrier. A prefix sum turns the counts of some keys into their starts, both in
// `counts` and in the groups. `placed` is the number of slices that have lower keys.
__device__ __forceinline__ void add_up_starts(const grouping& task, uint32_t first_key, uint32_t keys,
                                              uint32_t* counts, uint32_t placed) {
#pragma unroll 1
  for (uint32_t first = 0; first < keys; first += keys_in_flight * blockDim.x) {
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

// For an index that gives each block one tile. Blocks order their tiles by range, and then each groups its
// own range in shared memory, which saves two waits for the grid and every global atomic.
#pragma once

#include "cuda/grouping/grouping.cuh"

namespace samebits::detail::cuda {

// The slices of one range in one tile.
struct range_run {
  uint32_t begin : tile_shift + 1;
  uint32_t count : tile_shift + 1;
  // If every tile had as many as this one's longest run, that range's block would hold up the others.
  uint32_t warns : 32 - 2 * (tile_shift + 1);
};

__device__ __forceinline__ bool fits_ranges(const grouping& task) {
  return task.stretch() <= 1 << tile_shift && task.range_shift() <= grouping_memory::key_shift;
}

// By the whole block. A key of `size` is left out. Tickets then hold a key's place in its range, and below
// that the slice's place in its tile.
__device__ __forceinline__ void order_tile_by_range(const grouping& task,
                                                    const uint32_t (&keys)[keys_in_flight]) {
  uint32_t* const counts = memory_for_grouping().per_block[0];
  const int shift = task.range_shift();
  counts[threadIdx.x] = 0;
  __syncthreads();
  uint32_t places[keys_in_flight];
#pragma unroll
  for (int i = 0; i < keys_in_flight; ++i) {
    if (keys[i] != task.size) places[i] = atomicAdd(&counts[keys[i] >> shift], 1);
  }
  __syncthreads();
  const uint32_t count = counts[threadIdx.x];
  const uint32_t begin = counts[threadIdx.x] = prefix_in_block(count).before;
  const bool warns = __syncthreads_or(count * gridDim.x > task.plan.most_range_slices) != 0;
  if (threadIdx.x < gridDim.x)
    task.runs[threadIdx.x * gridDim.x + blockIdx.x] = bit_cast<uint32_t>(range_run{begin, count, warns});
#pragma unroll
  for (int i = 0; i < keys_in_flight; ++i) {
    if (keys[i] == task.size) continue;
    task.tickets[blockIdx.x * task.stretch() + counts[keys[i] >> shift] + places[i]] =
        (keys[i] & ((1U << shift) - 1)) << tile_shift | (i * grouping_threads + threadIdx.x);
  }
}

// A thread for each tile has one.
__device__ __forceinline__ range_run own_run(const grouping& task) {
  return bit_cast<range_run>(threadIdx.x < gridDim.x ? task.runs[blockIdx.x * gridDim.x + threadIdx.x] : 0);
}

// Calls visit(the key's place in the range, the slice) for each of this range's slices.
template <class Visit>
__device__ __forceinline__ void for_each_in_range(const grouping& task, uint32_t slices, Visit&& visit) {
  const auto& [earlier, begins] = memory_for_grouping().per_block;
  const uint32_t stretch = task.stretch();
#pragma unroll 1
  for (uint32_t first = threadIdx.x; first < slices; first += 1 << tile_shift) {
    uint32_t tiles[keys_in_flight] = {};
    uint32_t found[keys_in_flight];
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      const uint32_t at = first + i * grouping_threads;
      if (at >= slices) break;
#pragma unroll 1
      for (uint32_t step = 1U << (31 - __clz((gridDim.x - 1) | 1)); step > 0; step /= 2)
        tiles[i] += earlier[tiles[i] + step] <= at ? step : 0;
      found[i] = task.tickets[tiles[i] * stretch + begins[tiles[i]] + at - earlier[tiles[i]]];
    }
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      if (first + i * grouping_threads < slices)
        visit(found[i] >> tile_shift, tiles[i] * stretch + found[i] % (1 << tile_shift));
    }
  }
}

// False in every block, with nothing changed, if some range has too many slices for one.
__device__ __forceinline__ bool try_group_by_ranges(const grouping& task) {
  const range_run run = own_run(task);
  grouping_memory& memory = memory_for_grouping();
  const auto [earlier, slices] = prefix_in_block(run.count);
  if (__syncthreads_or(run.warns)) {
    task.crowding.cast(slices > task.plan.most_range_slices);
    wait_for_grid();
    if (task.crowding.any()) return false;
  }
  if (!task.has_range()) return true;
  memory.per_block[0][threadIdx.x] = earlier;
  memory.per_block[1][threadIdx.x] = run.begin;
  for (uint32_t key = threadIdx.x; key < 1U << task.range_shift(); key += grouping_threads)
    memory.per_key[key] = 0;
  const uint32_t placed = prefix_in_block(run.begin).total;
  for_each_in_range(task, slices, [&](uint32_t key, uint32_t) { atomicAdd(&memory.per_key[key], 1); });
  __syncthreads();
  add_up_starts(task, memory.per_key, placed);
  __syncthreads();
  for_each_in_range(task, slices, [&](uint32_t key, uint32_t slice) {
    task.groups.order[atomicAdd(&memory.per_key[key], 1)] = slice;
  });
  return true;
}

}  // namespace samebits::detail::cuda

// Keys that are sorted already only need their starts found.
#pragma once

#include "cuda/grouping/grouping.cuh"

namespace samebits::detail::cuda {

// Counts the slices whose keys are less than `key`, by a four-way search, which waits for memory half as
// often as a binary one. Its first steps read `marks`, a copy in shared memory of every 2^mark_shift-th key.
// Even for keys that are out of order, the answer never falls as `key` rises.
__device__ __forceinline__ uint32_t slices_below(const grouping& task, const uint32_t* marks, int mark_shift,
                                                 uint32_t key) {
  uint32_t below = 0;
#pragma unroll 1
  for (int shift = (31 - __clz(task.length | 1)) & ~1; shift >= 0; shift -= 2) {
    uint32_t passed = 0;
#pragma unroll
    for (uint32_t probe = 1; probe < 4; ++probe) {
      const uint64_t end = below + (uint64_t{probe} << shift);
      const uint32_t* const found =
          shift >= mark_shift ? marks + (end >> mark_shift) - 1 : task.groups.keys + end - 1;
      passed += end <= task.length && *found < key ? 1U << shift : 0;
    }
    below += passed;
  }
  return below;
}

// Each lane finds where one key starts, and learns from the next lane where it ends. So a warp takes 31 keys.
__device__ __forceinline__ void find_sorted_starts(const grouping& task) {
  uint32_t* const marks = memory_for_grouping().per_key;
  const int mark_shift = round_up(bit_width(task.length / blockDim.x), 2);
  if (threadIdx.x < task.length >> mark_shift)
    marks[threadIdx.x] = task.groups.keys[((threadIdx.x + 1) << mark_shift) - 1];
  __syncthreads();
  const uint32_t lane = threadIdx.x % 32;
  const uint32_t warps = gridDim.x * (blockDim.x / 32);
#pragma unroll 1
  for (uint32_t first = 31 * (threadIdx.x / 32 * gridDim.x + blockIdx.x); first <= task.size;
       first += 31 * warps) {
    const uint32_t key = smaller(first + lane, task.size);
    const uint32_t begin = slices_below(task, marks, mark_shift, key);
    const uint32_t end = __shfl_down_sync(whole_warp, begin, 1);
    if (lane == 31 || first + lane > task.size) continue;
    task.groups.starts[key] = begin;
    if (end - begin > task.groups.short_limit) list_pieces(task, key, {begin, end});
  }
}

}  // namespace samebits::detail::cuda

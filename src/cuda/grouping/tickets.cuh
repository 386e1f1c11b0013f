// The way to group that serves any index. Each slice takes a ticket from its key's counter in global memory,
// and its place is then its key's start plus its ticket.
#pragma once

#include "cuda/grouping/grouping.cuh"

namespace samebits::detail::cuda {

// Each block finds the starts of 2^share_shift neighbouring keys.
__device__ __forceinline__ int share_shift(const grouping& task) { return bit_width(task.size / gridDim.x); }

// The first keys that a tile meets share their counters in shared memory. A frequent key is sure to be among
// them, and so its slices do not queue for one word of global memory.
__device__ __forceinline__ void take_tickets(const grouping& task) {
  constexpr int cache_shift = 12;
  constexpr uint32_t cache_slots = 1 << cache_shift;
  static_assert(2 * cache_slots <= most_range_keys);
  uint32_t* const owners = memory_for_grouping().per_key;
  uint32_t* const counters = owners + cache_slots;
  uint32_t* const range_sizes = memory_for_grouping().per_block[0];
  const int range_shift = share_shift(task);
  range_sizes[threadIdx.x] = 0;
  task.for_each_tile([&](const slice_tile& tile) {
    uint32_t keys[keys_in_flight];
    uint32_t tickets[keys_in_flight];
    uint32_t slots[keys_in_flight];
    task.load_copied_keys(tile, keys);
    for (uint32_t slot = threadIdx.x; slot < cache_slots; slot += blockDim.x) {
      owners[slot] = no_entry;
      counters[slot] = 0;
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      slots[i] = no_entry;
      if (keys[i] == task.size) continue;
      const uint32_t slot = (keys[i] ^ keys[i] >> cache_shift ^ keys[i] >> 2 * cache_shift) % cache_slots;
      const uint32_t owner = atomicCAS(&owners[slot], no_entry, keys[i]);
      if (owner == no_entry || owner == keys[i]) {
        slots[i] = slot;
        tickets[i] = atomicAdd(&counters[slot], 1);
      }
      atomicAdd(&range_sizes[keys[i] >> range_shift], 1);
    }
    __syncthreads();
    // Whoever took a cached key's first ticket draws for all its slices.
    uint32_t drawn[keys_in_flight];
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      if (keys[i] != task.size && (slots[i] == no_entry || tickets[i] == 0))
        drawn[i] = atomicAdd(&task.groups.starts[keys[i]], slots[i] == no_entry ? 1 : counters[slots[i]]);
    }
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      if (slots[i] != no_entry && tickets[i] == 0) counters[slots[i]] = drawn[i];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      if (keys[i] != task.size)
        task.tickets[tile.slice(i)] = slots[i] == no_entry ? drawn[i] : counters[slots[i]] + tickets[i];
    }
    __syncthreads();
  });
  if (range_sizes[threadIdx.x] != 0) atomicAdd(&task.range_sizes[threadIdx.x], range_sizes[threadIdx.x]);
}

__device__ __forceinline__ void place_slices(const grouping& task) {
  task.for_each_tile([&](const slice_tile& tile) {
    uint32_t keys[keys_in_flight];
    uint32_t places[keys_in_flight];
    task.load_copied_keys(tile, keys);
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      if (keys[i] != task.size) places[i] = task.tickets[tile.slice(i)] + task.groups.starts[keys[i]];
    }
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      if (keys[i] != task.size) task.groups.order[places[i]] = tile.slice(i);
    }
  });
}

__device__ __forceinline__ void group_by_tickets(const grouping& task) {
  take_tickets(task);
  wait_for_grid();
  if (blockIdx.x <= task.size >> share_shift(task)) {
    const uint32_t first_key = blockIdx.x << share_shift(task);
    const uint32_t placed =
        prefix_in_block(threadIdx.x < blockIdx.x ? task.range_sizes[threadIdx.x] : 0).total;
    add_up_starts(task, first_key, smaller(1U << share_shift(task), task.size + 1 - first_key),
                  task.groups.starts + first_key, placed);
  }
  wait_for_grid();
  place_slices(task);
}

}  // namespace samebits::detail::cuda

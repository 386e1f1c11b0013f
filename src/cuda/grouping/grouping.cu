// Groups slices by key without sorting them: exact totals need no order within a group.
#include "core/read_element.hpp"
#include "cuda/grouping/cluster.cuh"
#include "cuda/grouping/ranges.cuh"
#include "cuda/grouping/sorted.cuh"
#include "cuda/grouping/tickets.cuh"
#include "cuda/loaders/load_each.cuh"

namespace samebits::detail::cuda {
namespace {

// A bad index gets the key after the last.
__device__ __noinline__ uint32_t key_or_size(const job& work, uint32_t slice) {
  const column& index = work.keys.index;
  const int64_t key = checked_key(work.keys, widen_integer(load_at(index, {0, slice, 0}), index.type));
  return static_cast<uint32_t>(key == no_bin ? work.keys.size : key);
}

// What a thread has seen of the index.
struct index_reading {
  uint32_t first_bad = no_entry;
  bool falls = false;

  // Past the end of the tile, the key is `size`.
  __device__ __forceinline__ void load(const job& work, const grouping& task, const slice_tile& tile,
                                       uint32_t (&keys)[keys_in_flight]) {
    // Each of this thread's slices, and then the one after each.
    uint32_t slices[2 * keys_in_flight];
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      slices[i] = smaller(tile.slice(i), tile.end - 1);
      slices[keys_in_flight + i] = smaller(slices[i] + 1, task.length - 1);
    }
    uint32_t loaded[2 * keys_in_flight];
    load_keys(work.keys.index.data, work.keys.index, slices, loaded);
#pragma unroll
    for (int i = 0; i < 2 * keys_in_flight; ++i) {
      if (loaded[i] >= task.size && tile.has(i % keys_in_flight)) loaded[i] = key_or_size(work, slices[i]);
    }
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      keys[i] = tile.has(i) ? loaded[i] : task.size;
      falls |= tile.has(i) && loaded[keys_in_flight + i] < loaded[i];
      if (tile.has(i) && loaded[i] == task.size) first_bad = smaller(first_bad, slices[i]);
    }
  }
};

// Later steps read only the copy, so they agree with each other even if the index changes meanwhile.
__device__ __forceinline__ void copy_keys(const grouping& task, const slice_tile& tile,
                                          const uint32_t (&keys)[keys_in_flight]) {
#pragma unroll
  for (int i = 0; i < keys_in_flight; ++i) {
    if (tile.has(i)) task.groups.keys[tile.slice(i)] = keys[i];
  }
}

// Only after a barrier, since the fault word is among the scratch that is cleared.
__device__ __forceinline__ void raise_bad_slice(const job& work, uint32_t slice) {
  if (slice != no_entry && !work.keys.drop_bad)
    work.finish.fault.raise(fault_kind::bad_index, slice * work.keys.position_step);
}

// A counting sort by one cluster. Each block counts one tile's keys in its shared memory, and a thread holds
// up to four of those keys throughout. Each block then turns the counts of one range of keys into starts, a
// key to a thread. Last, each thread places its own slices.
__global__ void __launch_bounds__(max_block_threads, 1)
    group_in_cluster(const __grid_constant__ job work, const __grid_constant__ grouping task) {
  const cluster_groups cluster(task);
  follow_earlier_kernels();
  clear_in_grid(task.cleared, task.cleared_bytes);
  clear_in_grid(task.groups.summary, sizeof(group_summary));
  const slice_tile tile = cluster.tile();
  index_reading seen;
  uint32_t keys[keys_in_flight];
  seen.load(work, task, tile, keys);
  cluster.count(keys, seen.falls);
  raise_bad_slice(work, seen.first_bad);
  const bool is_sorted = cluster.find_starts();
  copy_keys(task, tile, keys);
  if (!is_sorted) return cluster.place(keys);
  if (blockIdx.x == 0 && threadIdx.x == 0) task.groups.summary->is_sorted = 1;
}

// What a block tells the others of its tiles. A key falls if it is less than the one before. A tile waits if
// it was in order, and so has not been ordered by range. A range is crowded if it has too many slices for one
// block.
constexpr uint32_t some_key_falls = 1;
constexpr uint32_t some_tile_waits = 2;
constexpr uint32_t may_be_crowded = 4;

// For an index of any length. Blocks take turns at tiles, where a thread copies up to four keys and the block
// orders them by range. After a barrier of the whole grid, all go on in one of three ways: a sorted index
// only has its starts found; otherwise each block groups whole ranges; but if a range is crowded, slices draw
// tickets.
__global__ void __launch_bounds__(max_block_threads, 1)
    group_by_key(const __grid_constant__ job work, const __grid_constant__ grouping task) {
  follow_earlier_kernels();
  clear_in_grid(task.cleared, task.cleared_bytes);
  clear_in_grid(task.groups.starts, sizeof(uint32_t) * (task.size + int64_t{1}));
  clear_in_grid(task.groups.summary, sizeof(group_summary));
  if (threadIdx.x == 0) task.range_sizes[blockIdx.x] = 0;
  index_reading seen;
  uint32_t keys[keys_in_flight];
  uint32_t found = 0;
  // Tiles that are in order most likely belong to a sorted index, which needs no ranges.
  uint32_t waiting_end = 0;
  task.for_each_tile([&](const slice_tile& tile) {
    if (const uint32_t later = task.tile(tile.number + gridDim.x).begin + keys_in_flight * threadIdx.x;
        later < task.length)
      prefetch_to_l2(work.keys.index.data + later * work.keys.index.steps[1]);
    seen.load(work, task, tile, keys);
    copy_keys(task, tile, keys);
    if ((found & some_key_falls) == 0 && __syncthreads_or(seen.falls) == 0) {
      found = some_tile_waits | may_be_crowded;
      waiting_end = tile.number + 1;
      return;
    }
    found |= some_key_falls;
    if (task.plan.ranges != 0 && order_tile_by_range(task, tile, keys)) found |= may_be_crowded;
  });
  task.findings.post(found);
  wait_for_grid();

  raise_bad_slice(work, seen.first_bad);
  const auto any_found = [share = task.findings.own_share()](uint32_t bit) {
    return __syncthreads_or(share & bit) != 0;
  };
  if (!any_found(some_key_falls)) {
    if (blockIdx.x == 0 && threadIdx.x == 0) task.groups.summary->is_sorted = 1;
    return find_sorted_starts(task);
  }
  if (task.plan.ranges != 0 && any_found(some_tile_waits)) {
#pragma unroll 1
    for (uint32_t number = blockIdx.x; number < waiting_end; number += gridDim.x) {
      task.load_copied_keys(task.tile(number), keys);
      order_tile_by_range(task, task.tile(number), keys);
    }
    wait_for_grid();
  }
  if (task.plan.ranges == 0 || (any_found(may_be_crowded) && has_crowded_range(task)))
    return group_by_tickets(task);
  group_by_ranges(task);
}

}  // namespace

void group_slices(const queue& on, const job& work, const grouping_plan& plan, const group_arrays& groups,
                  std::byte* scratch, int64_t cleared_bytes) {
  const auto words_at = [&](int64_t offset) { return reinterpret_cast<uint32_t*>(scratch + offset); };
  const grouping task{plan,
                      groups,
                      words_at(plan.tickets),
                      words_at(plan.range_sizes),
                      words_at(plan.runs),
                      {words_at(plan.votes)},
                      {words_at(plan.votes) + plan.blocks},
                      scratch,
                      cleared_bytes,
                      static_cast<uint32_t>(work.shape.length),
                      static_cast<uint32_t>(work.keys.size)};
  if (plan.tables.shared_bytes != 0 && try_launch_cluster(on, group_in_cluster, plan.tables, work, task))
    return;
  launch_together(on, group_by_key, {plan.blocks, plan.threads, plan.shared_bytes()}, plan.is_cluster, work,
                  task);
}

}  // namespace samebits::detail::cuda

// Groups slices by key without sorting them: exact totals need no order within a group.
#include "core/read_element.hpp"
#include "cuda/grouping/one_block.cuh"
#include "cuda/grouping/ranges.cuh"
#include "cuda/grouping/sorted.cuh"
#include "cuda/grouping/tickets.cuh"
#include "cuda/segments/listing.cuh"

namespace samebits::detail::cuda {
namespace {

// A bad index gets the key after the last.
__device__ __noinline__ uint32_t key_or_size(const job& work, uint32_t slice) {
  const column& index = work.keys.index;
  const int64_t key = checked_key(work.keys, widen_integer(load_at(index, {0, slice, 0}), index.type));
  return static_cast<uint32_t>(key == no_bin ? work.keys.size : key);
}

// Later steps read only the copy, so they agree with each other even if the index changes meanwhile. Returns
// this thread's first bad slice, and leaves its last keys in `tile`.
__device__ __forceinline__ uint32_t copy_keys(const job& work, const grouping& task,
                                              uint32_t (&tile)[keys_in_flight], bool& falls) {
  uint32_t first_bad = no_entry;
  task.for_each_tile([&](uint32_t first, uint32_t end) {
    uint32_t slices[2 * keys_in_flight];
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      slices[i] = smaller(first + i * grouping_threads, end - 1);
      slices[keys_in_flight + i] = smaller(slices[i] + 1, task.length - 1);
    }
    uint32_t keys[2 * keys_in_flight];
    load_keys(work.keys.index.data, work.keys.index, slices, keys);
#pragma unroll
    for (int i = 0; i < 2 * keys_in_flight; ++i) {
      if (keys[i] >= task.size) keys[i] = key_or_size(work, slices[i]);
    }
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      if (first + i * grouping_threads >= end) break;
      task.groups.keys[slices[i]] = tile[i] = keys[i];
      falls |= keys[keys_in_flight + i] < keys[i];
      if (keys[i] == task.size) first_bad = smaller(first_bad, slices[i]);
    }
  });
  return first_bad;
}

// Only after a barrier, since the fault word is among the scratch that is cleared.
__device__ __forceinline__ void raise_bad_slice(const job& work, uint32_t slice) {
  if (slice != no_entry && !work.keys.drop_bad)
    work.finish.fault.raise(fault_kind::bad_index, slice * work.keys.position_step);
}

__global__ void __launch_bounds__(grouping_threads, 1)
    group_in_one_block(const __grid_constant__ job work, const __grid_constant__ grouping task) {
  const one_block_groups block(task);
  follow_earlier_kernels();
  uint32_t slices[block.slices];
  uint32_t keys[block.slices];
#pragma unroll
  for (int i = 0; i < block.slices; ++i)
    slices[i] = smaller(threadIdx.x + i * grouping_threads, task.length - 1);
  load_keys(work.keys.index.data, work.keys.index, slices, keys);
  clear_in_grid(task.cleared, task.cleared_bytes);
  clear_in_grid(task.groups.summary, sizeof(group_summary));
  uint32_t first_bad = no_entry;
  block.for_each_slice([&](int i, uint32_t slice) {
    if (__builtin_expect(keys[i] >= task.size, false) && (keys[i] = key_or_size(work, slice)) == task.size)
      first_bad = smaller(first_bad, slice);
    task.groups.keys[slice] = keys[i];
  });
  const bool is_sorted = block.are_sorted(keys);
  raise_bad_slice(work, first_bad);
  if (!is_sorted) return block.find_starts_and_order(keys);
  if (threadIdx.x == 0) task.groups.summary->is_sorted = 1;
  block.find_starts(keys);
}

__global__ void __launch_bounds__(grouping_threads, 1)
    group_by_key(const __grid_constant__ job work, const __grid_constant__ grouping task) {
  follow_earlier_kernels();
  clear_in_grid(task.cleared, task.cleared_bytes);
  clear_in_grid(task.groups.starts, sizeof(uint32_t) * (task.size + int64_t{1}));
  clear_in_grid(task.groups.summary, sizeof(group_summary));
  if (threadIdx.x == 0) task.range_sizes[blockIdx.x] = 0;
  uint32_t tile[keys_in_flight] = {task.size, task.size, task.size, task.size};
  bool falls = false;
  const uint32_t first_bad = copy_keys(work, task, tile, falls);
  falls = task.disorder.cast(falls);
  // A tile that is in order most likely belongs to a sorted index, which needs no ranges.
  const auto has_slices = [&](uint32_t block) { return block * task.stretch() < task.length; };
  const bool waits = !falls && has_slices(blockIdx.x);
  if (fits_ranges(task) && !waits) order_tile_by_range(task, tile);
  wait_for_grid();

  raise_bad_slice(work, first_bad);
  if (!task.disorder.any()) {
    if (blockIdx.x == 0 && threadIdx.x == 0) task.groups.summary->is_sorted = 1;
    return find_sorted_starts(task);
  }
  if (fits_ranges(task) && __syncthreads_or(threadIdx.x < gridDim.x && has_slices(threadIdx.x) &&
                                            task.disorder.words[threadIdx.x] == 0)) {
    if (waits) order_tile_by_range(task, tile);
    wait_for_grid();
  }
  if (!fits_ranges(task) || !try_group_by_ranges(task)) group_by_tickets(task);
}

__global__ void gather_slices(const __grid_constant__ job work, const __grid_constant__ segment_list list,
                              uint32_t* gathered) {
  follow_earlier_kernels();
  const listed_places own(work, list.groups, list.positions());
#pragma unroll
  for (int i = 0; i < own.count; ++i) {
    if (own.has(i)) gathered[own.place(i)] = own.slices[i];
  }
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
  const launch_shape shape{plan.blocks, grouping_threads, plan.one_block_bytes};
  if (plan.one_block_bytes != 0) return launch_next(on, group_in_one_block, shape, work, task);
  launch_together(on, group_by_key, shape, plan.is_cluster, work, task);
}

void list_gathered_slices(const queue& on, const job& work, const segment_list& list, uint32_t* gathered) {
  launch_next(on, gather_slices, listed_places::shape_for(work), work, list, gathered);
}

}  // namespace samebits::detail::cuda

// Groups slices by key without sorting them. Exact totals need no order within a group, so each slice takes a
// ticket from its key's counter. Keys that are sorted already only need their starts found.
#include "core/read_element.hpp"
#include "cuda/loaders/load_each.cuh"
#include "cuda/runtime/grid.cuh"
#include "cuda/segments/segments.hpp"

namespace samebits::detail::cuda {
namespace {

constexpr int threads = max_block_threads;
constexpr int keys_in_flight = 4;

struct grouping {
  grouping_plan plan;
  group_arrays groups;
  uint32_t* tickets;
  // How many slices each block's range of keys has.
  uint32_t* range_sizes;
  block_votes disorder;
  void* cleared;
  int64_t cleared_bytes;
  uint32_t length;
  uint32_t size;

  __device__ __forceinline__ int range_shift() const { return bit_width(size / gridDim.x); }

  // Calls visit(first) for this thread's turns at the slices first + i * threads.
  template <class Visit>
  __device__ __forceinline__ void for_each_tile(Visit&& visit) const {
    const uint32_t share = round_up(divide_up(length, gridDim.x), 32U);
    const uint32_t end = smaller((blockIdx.x + 1) * share, length);
#pragma unroll 1
    for (uint32_t first = blockIdx.x * share; first < end; first += keys_in_flight * threads)
      visit(first + threadIdx.x, end);
  }
};

// A bad index gets the key after the last.
__device__ __noinline__ uint32_t key_of_any_index(const job& work, uint32_t slice) {
  const column& index = work.keys.index;
  const int64_t key = checked_key(work.keys, widen_integer(load_at(index, {0, slice, 0}), index.type));
  return static_cast<uint32_t>(key == no_bin ? work.keys.size : key);
}

// Later steps read only the copy, so they agree with each other even if the index changes meanwhile. Returns
// this thread's first bad slice.
__device__ __forceinline__ uint32_t copy_keys(const job& work, const grouping& task) {
  uint32_t first_bad = no_entry;
  bool falls = false;
  task.for_each_tile([&](uint32_t first, uint32_t end) {
    uint32_t slices[2 * keys_in_flight];
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      slices[i] = smaller(first + i * threads, end - 1);
      slices[keys_in_flight + i] = smaller(slices[i] + 1, task.length - 1);
    }
    uint32_t keys[2 * keys_in_flight];
    load_keys(work.keys.index.data, work.keys.index, slices, keys);
#pragma unroll
    for (int i = 0; i < 2 * keys_in_flight; ++i) {
      if (keys[i] >= task.size) keys[i] = key_of_any_index(work, slices[i]);
    }
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      if (first + i * threads >= end) break;
      task.groups.keys[slices[i]] = keys[i];
      falls |= keys[keys_in_flight + i] < keys[i];
      if (keys[i] == task.size) first_bad = smaller(first_bad, slices[i]);
    }
  });
  task.disorder.cast(falls);
  return first_bad;
}

__device__ __noinline__ void list_pieces(const grouping& task, uint32_t key, segment span) {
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

// Three probes at a time halve the waits for memory. Whatever the keys are, the answer grows with `key`.
__device__ __forceinline__ uint32_t slices_below(const grouping& task, uint32_t key) {
  uint32_t below = 0;
#pragma unroll 1
  for (uint32_t step = 1U << ((31 - __clz(task.length | 1)) & ~1); step > 0; step /= 4) {
    uint32_t passed = 0;
#pragma unroll
    for (uint32_t probe = 1; probe < 4; ++probe) {
      const uint64_t end = below + uint64_t{probe} * step;
      passed += end <= task.length && task.groups.keys[end - 1] < key ? step : 0;
    }
    below += passed;
  }
  return below;
}

// A warp takes 31 keys, and its last lane finds where they end.
__device__ __forceinline__ void find_sorted_starts(const grouping& task) {
  const uint32_t lane = threadIdx.x % 32;
  const uint32_t warps = gridDim.x * (threads / 32);
#pragma unroll 1
  for (uint32_t first = 31 * (threadIdx.x / 32 * gridDim.x + blockIdx.x); first <= task.size;
       first += 31 * warps) {
    const uint32_t key = smaller(first + lane, task.size);
    const uint32_t begin = slices_below(task, key);
    const uint32_t end = __shfl_down_sync(whole_warp, begin, 1);
    if (lane == 31 || first + lane > task.size) continue;
    task.groups.starts[key] = begin;
    if (end - begin > task.groups.short_limit) list_pieces(task, key, {begin, end});
  }
}

// The first keys that a tile meets share their counters in shared memory. A frequent key is sure to be among
// them, and so its slices do not queue for one word of global memory.
__device__ __forceinline__ void take_tickets(const grouping& task) {
  constexpr int cache_shift = 12;
  constexpr uint32_t cache_slots = 1 << cache_shift;
  __shared__ uint32_t owners[cache_slots];
  __shared__ uint32_t counters[cache_slots];
  __shared__ uint32_t range_sizes[threads];
  const int range_shift = task.range_shift();
  range_sizes[threadIdx.x] = 0;
  task.for_each_tile([&](uint32_t first, uint32_t end) {
    uint32_t keys[keys_in_flight];
    uint32_t tickets[keys_in_flight];
    uint32_t slots[keys_in_flight];
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i)
      keys[i] = first + i * threads < end ? task.groups.keys[first + i * threads] : task.size;
    for (uint32_t slot = threadIdx.x; slot < cache_slots; slot += threads) {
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
        task.tickets[first + i * threads] = slots[i] == no_entry ? drawn[i] : counters[slots[i]] + tickets[i];
    }
    __syncthreads();
  });
  if (range_sizes[threadIdx.x] != 0) atomicAdd(&task.range_sizes[threadIdx.x], range_sizes[threadIdx.x]);
}

// Each block turns the counts of its own range of keys into their starts.
__device__ __forceinline__ void add_up_starts(const grouping& task) {
  const int shift = task.range_shift();
  if (blockIdx.x > task.size >> shift) return;
  const auto end = static_cast<uint32_t>(smaller<uint64_t>(uint64_t{blockIdx.x + 1} << shift, task.size + 1));
  uint32_t* const starts = task.groups.starts;
  uint32_t earlier = threadIdx.x < blockIdx.x ? task.range_sizes[threadIdx.x] : 0;
  uint32_t placed = 0;
#pragma unroll 1
  for (uint32_t first = blockIdx.x << shift; first < end; first += keys_in_flight * threads) {
    const uint32_t own_first = first + keys_in_flight * threadIdx.x;
    uint32_t counts[keys_in_flight];
    uint32_t own = 0;
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i)
      own += counts[i] = own_first + i < end ? starts[own_first + i] : 0;
    if (first == blockIdx.x << shift) placed = prefix_in_block(earlier).total;
    __syncthreads();
    const auto [before, total] = prefix_in_block(own);
    uint32_t begin = placed + before;
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      if (own_first + i < end) starts[own_first + i] = begin;
      if (counts[i] > task.groups.short_limit) list_pieces(task, own_first + i, {begin, begin + counts[i]});
      begin += counts[i];
    }
    placed += total;
  }
}

__device__ __forceinline__ void place_slices(const grouping& task) {
  task.for_each_tile([&](uint32_t first, uint32_t end) {
    uint32_t keys[keys_in_flight];
    uint32_t places[keys_in_flight];
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      keys[i] = first + i * threads < end ? task.groups.keys[first + i * threads] : task.size;
      if (first + i * threads < end) places[i] = task.tickets[first + i * threads];
    }
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) places[i] += task.groups.starts[keys[i]];
#pragma unroll
    for (int i = 0; i < keys_in_flight; ++i) {
      if (keys[i] != task.size) task.groups.order[places[i]] = first + i * threads;
    }
  });
}

__global__ void __launch_bounds__(threads, 1)
    group_by_key(const __grid_constant__ job work, const __grid_constant__ grouping task) {
  clear_in_grid(task.cleared, task.cleared_bytes);
  clear_in_grid(task.groups.starts, sizeof(uint32_t) * (task.size + int64_t{1}));
  clear_in_grid(task.groups.summary, sizeof(group_summary));
  if (threadIdx.x == 0) task.range_sizes[blockIdx.x] = 0;
  const uint32_t first_bad = copy_keys(work, task);
  wait_for_grid();
  let_next_kernel_start();

  if (first_bad != no_entry && !work.keys.drop_bad)
    work.finish.fault.raise(fault_kind::bad_index, first_bad * work.keys.position_step);
  if (!task.disorder.any()) {
    if (blockIdx.x == 0 && threadIdx.x == 0) task.groups.summary->is_sorted = 1;
    return find_sorted_starts(task);
  }
  take_tickets(task);
  wait_for_grid();
  add_up_starts(task);
  wait_for_grid();
  place_slices(task);
}

__global__ void gather_slices(const __grid_constant__ job work, const __grid_constant__ segment_list list,
                              uint32_t* gathered) {
  follow_earlier_kernels();
  const uint32_t* const positions = list.positions();
  for_each_item(list.groups.starts[work.keys.size], [&](int64_t at) {
    gathered[at] = static_cast<uint32_t>(
        value_slice(work, positions != nullptr ? positions[at] : at, work.finish.fault));
  });
}

}  // namespace

void group_slices(const queue& on, const job& work, const grouping_plan& plan, const group_arrays& groups,
                  std::byte* scratch, int64_t cleared_bytes) {
  const auto words_at = [&](int64_t offset) { return reinterpret_cast<uint32_t*>(scratch + offset); };
  launch_together(on, group_by_key, {plan.blocks, threads}, work,
                  {plan,
                   groups,
                   words_at(plan.tickets),
                   words_at(plan.range_sizes),
                   {words_at(plan.votes)},
                   scratch,
                   cleared_bytes,
                   static_cast<uint32_t>(work.shape.length),
                   static_cast<uint32_t>(work.keys.size)});
}

void list_gathered_slices(const queue& on, const job& work, const segment_list& list, uint32_t* gathered) {
  launch_next(on, gather_slices, over_items(work.shape.length), work, list, gathered);
}

}  // namespace samebits::detail::cuda

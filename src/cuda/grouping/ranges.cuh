// Blocks order their tiles by range of keys, and then each groups whole ranges in shared memory. That takes
// no global atomic, and writes memory in whole lines.
#pragma once

#include "cuda/grouping/grouping.cuh"

namespace samebits::detail::cuda {

// The slices of one range in one tile.
struct range_run {
  uint32_t begin : 16;
  uint32_t count : 16;
};

// By a whole warp. Each lane increments counter `number` and gets its old value. Lanes that share the first
// lane's counter, as all do if neighbours have neighbouring keys, make one atomic between them.
__device__ __forceinline__ uint32_t draw_from(uint32_t* counter_of_each, uint32_t number) {
  const uint32_t lane = threadIdx.x % 32;
  const bool follows = number == __shfl_sync(whole_warp, number, 0);
  const uint32_t together = __ballot_sync(whole_warp, follows);
  uint32_t drawn = 0;
  if (lane == 0 || !follows) drawn = atomicAdd(&counter_of_each[number], follows ? __popc(together) : 1);
  const uint32_t first = __shfl_sync(whole_warp, drawn, 0);
  return follows ? first + __popc(together & ((1U << lane) - 1)) : drawn;
}

// By the whole block. Writes the tile's slices to `tickets` in the order of their ranges, and leaves out
// those whose key is `size`. A word's high bits are the key's place in its range, and its low bits the
// slice's place in the tile. Returns whether some range would be crowded if every tile were like this one.
__device__ __forceinline__ bool order_tile_by_range(const grouping& task, const slice_tile& tile,
                                                    const uint32_t (&keys)[keys_in_flight]) {
  const grouping_plan& plan = task.plan;
  uint32_t* const counts = memory_for_grouping().per_block[0];
  uint32_t* const staged = memory_for_grouping().per_key;
  counts[threadIdx.x] = 0;
  __syncthreads();
  uint32_t ranges[keys_in_flight];
  uint32_t places[keys_in_flight];
  const uint32_t rounds = divide_up<uint32_t>(tile.end - tile.begin, blockDim.x);
#pragma unroll
  for (int i = 0; i < keys_in_flight; ++i) {
    ranges[i] = keys[i] != task.size ? plan.range_keys.quotient(keys[i]) : plan.ranges;
    if (i < rounds) places[i] = draw_from(counts, ranges[i]);
  }
  __syncthreads();
  const uint32_t count = threadIdx.x < plan.ranges ? counts[threadIdx.x] : 0;
  const auto [begin, total] = prefix_in_block(count);
  counts[threadIdx.x] = begin;
  if (threadIdx.x < plan.ranges)
    task.runs[threadIdx.x * plan.tiles + tile.number] = bit_cast<uint32_t>(range_run{begin, count});
  const bool warns = __syncthreads_or(count * plan.tiles > plan.most_range_slices) != 0;
#pragma unroll
  for (int i = 0; i < keys_in_flight; ++i) {
    if (keys[i] == task.size) continue;
    staged[counts[ranges[i]] + places[i]] =
        (keys[i] - ranges[i] * plan.range_keys.value()) << tile_shift | (tile.slice(i) - tile.begin);
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < keys_in_flight; ++i) {
    if (const uint32_t at = tile.slice(i) - tile.begin; at < total) task.tickets[tile.slice(i)] = staged[at];
  }
  return warns;
}

// One range's slices, which a block reads from as many tiles at a time as it has threads.
class range_reader {
 public:
  __device__ __forceinline__ range_reader(const grouping& task, uint32_t range)
      : task_(task), runs_(task.runs + range * task.plan.tiles) {}

  // By the whole block, after a barrier.
  __device__ __forceinline__ uint32_t count() const {
    uint32_t own = 0;
    for (uint32_t tile = threadIdx.x; tile < task_.plan.tiles; tile += blockDim.x) own += run_in(tile).count;
    return prefix_in_block(own).total;
  }

  // By the whole block. After a barrier, it calls visit(the key's place in the range, the slice) for each
  // slice. The result's `total` counts those slices. Its `before`, summed over the block, counts those of
  // lower ranges.
  template <class Visit>
  __device__ __forceinline__ block_prefix read(Visit&& visit) {
    auto& [ends, shifts] = memory_for_grouping().per_block;
    block_prefix all{0, 0};
#pragma unroll 1
    for (uint32_t first_tile = 0; first_tile < task_.plan.tiles; first_tile += blockDim.x) {
      if (first_tile != listed_tile_) {
        const range_run run = run_in(first_tile + threadIdx.x);
        __syncthreads();
        const uint32_t before = prefix_in_block(run.count).before;
        ends[threadIdx.x] = before + run.count;
        shifts[threadIdx.x] = run.begin - before;
        listed_tile_ = first_tile;
        own_begin_ = run.begin;
      }
      __syncthreads();
      const uint32_t slices = ends[blockDim.x - 1];
      read_share(first_tile, slices, visit);
      all = {all.before + own_begin_, all.total + slices};
    }
    return all;
  }

 private:
  __device__ __forceinline__ range_run run_in(uint32_t tile) const {
    return bit_cast<range_run>(tile < task_.plan.tiles ? runs_[tile] : 0);
  }

  // The runs are numbered end to end and shared out among the warps, whether they are long, short or empty.
  template <class Visit>
  __device__ __forceinline__ void read_share(uint32_t first_tile, uint32_t slices, Visit&& visit) const {
    constexpr int in_flight = 8;
    const auto& [ends, shifts] = memory_for_grouping().per_block;
    const uint32_t share = round_up(divide_up(slices, blockDim.x / 32), 32U);
    const uint32_t end = smaller(slices, (threadIdx.x / 32 + 1) * share);
    uint32_t first = threadIdx.x / 32 * share + threadIdx.x % 32;
    if (first >= end) return;
    uint32_t tile = 0;
#pragma unroll 1
    for (uint32_t step = blockDim.x / 2; step > 0; step /= 2)
      tile += ends[tile + step - 1] <= first ? step : 0;
#pragma unroll 1
    for (; first < end; first += 32 * in_flight) {
      uint32_t begins[in_flight];
      uint32_t found[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        const uint32_t at = first + 32 * i;
        if (at >= end) break;
        while (ends[tile] <= at) ++tile;
        begins[i] = (first_tile + tile) * task_.plan.tile_slices;
        found[i] = task_.tickets[begins[i] + shifts[tile] + at];
      }
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (first + 32 * i >= end) break;
        visit(found[i] >> tile_shift, begins[i] + found[i] % (1 << tile_shift));
      }
    }
  }

  const grouping& task_;
  const uint32_t* runs_;
  // The first of the tiles whose runs are listed in shared memory.
  uint32_t listed_tile_ = no_entry;
  uint32_t own_begin_ = 0;
};

// By the whole grid, with a barrier. Whether some range has so many slices that its block would hold up the
// others.
__device__ __forceinline__ bool has_crowded_range(const grouping& task) {
  bool is_crowded = false;
#pragma unroll 1
  for (uint32_t range = blockIdx.x; range < task.plan.ranges; range += gridDim.x) {
    __syncthreads();
    is_crowded |= range_reader(task, range).count() > task.plan.most_range_slices;
  }
  task.crowding.cast(is_crowded);
  wait_for_grid();
  return task.crowding.any();
}

// Each block sorts whole ranges by counting: it reads a range's slices once to count their keys, and again to
// place them.
__device__ __forceinline__ void group_by_ranges(const grouping& task) {
  const grouping_plan& plan = task.plan;
  uint32_t* const cursors = memory_for_grouping().per_key;
  auto* const staged = reinterpret_cast<uint32_t*>(&memory_for_grouping() + 1);
#pragma unroll 1
  for (uint32_t range = blockIdx.x; range < plan.ranges; range += gridDim.x) {
    const uint32_t first_key = range * plan.range_keys.value();
    const uint32_t keys = smaller(plan.range_keys.value(), task.size + 1 - first_key);
    for (uint32_t key = threadIdx.x; key < keys; key += blockDim.x) cursors[key] = 0;
    range_reader reader(task, range);
    const auto [own_below, slices] =
        reader.read([&](uint32_t key, uint32_t) { atomicAdd(&cursors[key], 1); });
    const uint32_t placed = prefix_in_block(own_below).total;
    add_up_starts(task, first_key, keys, cursors, placed);
    reader.read([&](uint32_t key, uint32_t slice) {
      const uint32_t place = atomicAdd(&cursors[key], 1);
      if (place - placed < plan.staged_slices) {
        staged[place - placed] = slice;
      } else {
        task.groups.order[place] = slice;
      }
    });
    __syncthreads();
    for (uint32_t at = threadIdx.x; at < smaller(slices, plan.staged_slices); at += blockDim.x)
      task.groups.order[placed + at] = staged[at];
  }
}

}  // namespace samebits::detail::cuda

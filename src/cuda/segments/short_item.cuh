// Which short segments a thread has: a run of keys, for a few neighbouring columns.
#pragma once

#include "cuda/loaders/pack.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/segments/segments.hpp"

namespace samebits::detail::cuda {

// A set of keys is a bit mask, with one bit for each key of the run.
template <int Width>
struct short_item {
  const job& work;
  const short_segments_plan& plan;
  const group_arrays& groups;
  uint32_t lane, outer, first_key, inner;
  bool exists;

  __device__ __forceinline__ short_item(const job& work, const short_segments_plan& plan,
                                        const group_arrays& groups, uint32_t block)
      : work(work), plan(plan), groups(groups) {
    const uint32_t thread = block * blockDim.x + threadIdx.x;
    lane = thread % 32 / lane_distance() & (lanes() - 1);
    outer = columns_first ? thread / 32 * lane_distance() + (thread & (lane_distance() - 1))
                          : thread >> plan.lane_shift;
    exists = outer < plan.items;
    outer = smaller(outer, plan.items - 1);
    inner = plan.columns.split(outer) * Width;
    first_key = plan.key_runs.split(outer) * plan.keys_per_thread;
  }

  __device__ __forceinline__ uint32_t lanes() const { return 1U << plan.lane_shift; }
  // How far apart an item's lanes lie in the warp.
  __device__ __forceinline__ uint32_t lane_distance() const {
    return columns_first ? 32 >> plan.lane_shift : 1;
  }

  __device__ __forceinline__ uint32_t first_of(uint32_t keys) const { return first_key + __ffs(keys) - 1; }
  __device__ __forceinline__ element_place place(uint32_t key) const { return {outer, key, inner}; }
  __device__ __forceinline__ int64_t bin(uint32_t key) const { return bin_at(work, place(key), key); }

  // Of the first of the keys, and empty if there is none.
  __device__ __forceinline__ segment segment_of(uint32_t keys) const {
    if (keys == 0) return {};
    if (groups.starts == nullptr) return {0, plan.entries};
    return {groups.starts[first_of(keys)], groups.starts[first_of(keys) + 1]};
  }

  // Gives the keys that are left to gather. Most keys of an embedding have no slice, and filling their rows
  // is most of the work.
  __device__ __forceinline__ uint32_t finish_empty_keys() const {
    if (!exists || groups.starts == nullptr) return exists ? 1 : 0;
    const uint32_t* const starts = groups.starts + first_key;
    const uint32_t keys = smaller(plan.keys_per_thread, static_cast<uint32_t>(work.keys.size) - first_key);
    uint32_t empty = 0;
    uint32_t is_short = 0;
    if (plan.warps_share_runs) {
      const uint32_t own = threadIdx.x % 32;
      const uint32_t slices = own < keys ? starts[own + 1] - starts[own] : no_entry;
      empty = __ballot_sync(whole_warp, slices == 0);
      is_short = __ballot_sync(whole_warp, slices <= groups.short_limit);
    } else {
#pragma unroll 4
      for (uint32_t number = 0; number < keys; ++number) {
        const uint32_t slices = starts[number + 1] - starts[number];
        if (slices == 0) empty |= 1U << number;
        if (slices <= groups.short_limit) is_short |= 1U << number;
      }
    }
    if (empty == 0) return is_short;
    if (plan.empty_bytes != 0 && lane == 0) fill(empty);
    return plan.empty_bytes != 0 || work.finish.adds_to_old() ? is_short & ~empty : is_short;
  }

 private:
  // Whichever of the two steps through memory faster has the neighbouring threads.
  static constexpr bool columns_first = Width > 1;

  __device__ __forceinline__ void fill(uint32_t keys) const {
    const int64_t bytes = static_cast<uint32_t>(plan.empty_bytes) / Width;
    std::byte* const first = work.finish.out.data + bin(first_key) * bytes;
    const int64_t row_bytes = work.shape.inner * bytes;
    const ulonglong2 pattern{plan.empty_pattern, plan.empty_pattern};
#pragma unroll 1
    for (; keys != 0; keys &= keys - 1) {
      std::byte* const target = first + (__ffs(keys) - 1) * row_bytes;
      if (plan.empty_bytes == vector_bytes) {
        store_streaming(reinterpret_cast<ulonglong2*>(target), pattern);
        continue;
      }
#pragma unroll 1
      for (int column = 0; column < Width; ++column)
        store_bits(target + column * bytes, work.finish.out.type, plan.empty_pattern);
    }
  }
};

}  // namespace samebits::detail::cuda

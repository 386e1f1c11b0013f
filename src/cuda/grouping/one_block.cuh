// For a small index. One block groups it all in shared memory, and waits for no other.
#pragma once

#include "cuda/grouping/grouping.cuh"

namespace samebits::detail::cuda {

class one_block_groups {
 public:
  // A thread has the slices threadIdx.x + i * grouping_threads.
  static constexpr int slices = most_one_block_slices / grouping_threads;

  __device__ __forceinline__ explicit one_block_groups(const grouping& task)
      : task_(task),
        starts_(dynamic_shared_memory()),
        staged_(reinterpret_cast<std::uint16_t*>(starts_ + task.size + 1)) {
    for (uint32_t key = threadIdx.x; key <= task.size; key += grouping_threads) starts_[key] = 0;
  }

  // Calls visit(i, slice).
  template <class Visit>
  __device__ __forceinline__ void for_each_slice(Visit&& visit) const {
#pragma unroll
    for (int i = 0; i < slices; ++i) {
      if (const uint32_t slice = threadIdx.x + i * grouping_threads; slice < task_.length) visit(i, slice);
    }
  }

  // By the whole block, with a barrier.
  __device__ __forceinline__ bool are_sorted(const uint32_t (&keys)[slices]) const {
    for_each_slice([&](int i, uint32_t slice) { staged_[slice] = static_cast<std::uint16_t>(keys[i]); });
    __syncthreads();
    bool falls = false;
    for_each_slice([&](int i, uint32_t slice) { falls |= slice > 0 && keys[i] < staged_[slice - 1]; });
    return __syncthreads_or(falls) == 0;
  }

  // An increment that returns nothing costs the same however many lanes share its key.
  __device__ __forceinline__ void find_starts(const uint32_t (&keys)[slices]) const {
    for_each_slice([&](int i, uint32_t) {
      if (keys[i] != task_.size) atomicAdd(&starts_[keys[i]], 1);
    });
    __syncthreads();
    add_up_starts(task_, starts_, 0);
  }

  // The order is staged, so that it goes to memory in whole lines.
  __device__ __forceinline__ void find_starts_and_order(const uint32_t (&keys)[slices]) const {
    uint32_t tickets[slices];
    for_each_slice([&](int i, uint32_t) {
      if (keys[i] != task_.size) tickets[i] = atomicAdd(&starts_[keys[i]], 1);
    });
    __syncthreads();
    add_up_starts(task_, starts_, 0);
    __syncthreads();
    for_each_slice([&](int i, uint32_t slice) {
      if (keys[i] != task_.size) staged_[starts_[keys[i]] + tickets[i]] = static_cast<std::uint16_t>(slice);
    });
    __syncthreads();
    const uint32_t placed = starts_[task_.size];
    for_each_slice([&](int, uint32_t at) {
      if (at < placed) task_.groups.order[at] = staged_[at];
    });
  }

 private:
  const grouping& task_;
  uint32_t* starts_;
  std::uint16_t* staged_;
};

}  // namespace samebits::detail::cuda

// The step that looks a gather up once for each place in the grouped order, so that no column has to.
#pragma once

#include "cuda/loaders/load_each.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/segments/segments.hpp"

namespace samebits::detail::cuda {

// A thread's places, where they lay before grouping, and the slices of the values that they take.
struct listed_places {
  static constexpr int count = 4;
  static constexpr int threads = 256;

  uint32_t end;
  uint32_t positions[count];
  uint32_t slices[count];

  static launch_shape shape_for(const job& work) {
    return {divide_up<int64_t>(work.shape.length, count * threads), threads};
  }

  // It raises the faults of the gather. A null order counts up.
  __device__ __forceinline__ listed_places(const job& work, const group_arrays& groups, const uint32_t* order)
      : end(groups.starts[work.keys.size]) {
    const slice_gather& gather = work.terms.gather;
#pragma unroll
    for (int i = 0; i < count; ++i)
      slices[i] = positions[i] = !has(i) ? 0 : order != nullptr ? order[place(i)] : place(i);
    if (!gather.slices.present) return;
    if (gather.slices.aligned) load_keys(gather.slices.data, gather.slices, positions, slices);
#pragma unroll
    for (int i = 0; i < count; ++i) {
      if (has(i) && (!gather.slices.aligned || slices[i] >= gather.limit))
        slices[i] = slice_of_any_gather(work, positions[i]);
    }
  }

  __device__ __forceinline__ uint32_t place(int i) const {
    return (blockIdx.x * count + i) * threads + threadIdx.x;
  }
  __device__ __forceinline__ bool has(int i) const { return place(i) < end; }
};

}  // namespace samebits::detail::cuda

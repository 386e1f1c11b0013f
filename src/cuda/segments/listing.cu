// The step that looks up a gather and a weight once for each place in the grouped order, so that no column
// has to.
#include "cuda/loaders/load_each.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/segments/segments.hpp"

namespace samebits::detail::cuda {
namespace {

constexpr int listed_per_thread = 4;
constexpr int listing_threads = 256;

__device__ __noinline__ float any_weight(const column& weights, uint32_t position) {
  return static_cast<float>(to_double(load_at(weights, {0, position, 0}), weights.type));
}

// A block lists one stretch of the order, and each thread four places of that, so that their loads overlap.
__global__ void list_places(const __grid_constant__ job work, const __grid_constant__ segment_list list) {
  follow_earlier_kernels();
  const uint32_t end = list.groups.starts[work.keys.size];
  const uint32_t* const order = list.positions();
  const auto place = [](int i) {
    return (blockIdx.x * listed_per_thread + i) * listing_threads + threadIdx.x;
  };
  uint32_t positions[listed_per_thread];
  uint32_t slices[listed_per_thread];
#pragma unroll
  for (int i = 0; i < listed_per_thread; ++i)
    slices[i] = positions[i] = place(i) >= end ? 0 : order != nullptr ? order[place(i)] : place(i);

  if (const slice_gather& gather = work.terms.gather; gather.slices.present) {
    if (gather.slices.aligned) load_keys(gather.slices.data, gather.slices, positions, slices);
#pragma unroll
    for (int i = 0; i < listed_per_thread; ++i) {
      if (place(i) < end && (!gather.slices.aligned || slices[i] >= gather.limit))
        slices[i] = slice_of_any_gather(work, positions[i]);
    }
  }
  float weights[listed_per_thread] = {};
  if (list.weighted != nullptr) {
    const column& from = work.terms.weights;
    const bool are_floats = from.type == dtype::float32 && from.simple && from.aligned;
#pragma unroll
    for (int i = 0; i < listed_per_thread; ++i) {
      weights[i] = are_floats ? *reinterpret_cast<const float*>(from.simple_address({0, positions[i], 0}))
                              : any_weight(from, positions[i]);
    }
  }
#pragma unroll
  for (int i = 0; i < listed_per_thread; ++i) {
    if (place(i) < end && list.weighted != nullptr) list.weighted[place(i)] = {slices[i], weights[i]};
    if (place(i) < end && list.gathered != nullptr) list.gathered[place(i)] = slices[i];
  }
}

}  // namespace

void list_slices(const queue& on, const job& work, const segment_list& list) {
  launch_next(on, list_places,
              {divide_up<int64_t>(work.shape.length, listed_per_thread * listing_threads), listing_threads},
              work, list);
}

}  // namespace samebits::detail::cuda

// Which limbs a block keeps in shared memory: those that a sample of the terms uses. A poor sample costs
// time, and changes no result.
#pragma once

#include "core/read_element.hpp"
#include "cuda/runtime/launch.cuh"

namespace samebits::detail::cuda {

// This thread's value of a sample, which is the same in every block. Raises no fault, since the fault word
// may not have been cleared yet.
template <class Total>
__device__ __noinline__ typename Total::value draw_sample(const job& work) {
  // The golden ratio spreads the sample evenly, and in step with no period of the data.
  const auto number =
      static_cast<int64_t>(__umul64hi(threadIdx.x * 0x9e3779b97f4a7c15ULL, work.shape.elements()));
  const element_place place = place_of(work.shape, number);
  int64_t slice = place.along;
  if (const column& gather = work.terms.gather.slices; gather.present)
    slice = checked_index(load_at(gather, {0, place.along, 0}), gather.type, work.terms.gather.limit);
  if (slice == no_bin) return {};
  return take_single<Total>(work, load_at(work.terms.values, {place.outer, slice, place.inner}), {place, 0});
}

// By the whole block. Each thread gives the position of its term's last bit, which lies in one of the first
// `Starts` limbs, or else -1. If the terms touch more than `room` limbs, the few farthest out are ignored.
template <int Starts>
__device__ __forceinline__ limb_window limbs_of_sample(int position, int position_of_one, int limbs_per_term,
                                                       int room) {
  __shared__ uint32_t starting_at[Starts];
  __shared__ limb_window found;
  if (threadIdx.x < Starts) starting_at[threadIdx.x] = 0;
  const int sampled = __syncthreads_count(position >= 0);
  if (position >= 0) atomicAdd(&starting_at[position / limb_bits], 1);
  __syncthreads();
  const auto without = [&](uint32_t spared) {
    int low = 0;
    int high = Starts - 1;
    for (uint32_t passed = 0; low < high && (passed += starting_at[low]) <= spared;) ++low;
    for (uint32_t passed = 0; high > low && (passed += starting_at[high]) <= spared;) --high;
    return limb_window{low, high - low + limbs_per_term};
  };
  if (threadIdx.x == 0) {
    // With nothing to go by, the terms are taken to be near 1.
    if (sampled == 0) starting_at[position_of_one / limb_bits] = 1;
    found = without(0);
    if (found.count > room) found = without(sampled / 256);
  }
  __syncthreads();
  return found;
}

// A window of `limbs` with the same middle as `needed`, within a table of `all_limbs`.
__device__ __forceinline__ limb_window centred_on(limb_window needed, int limbs, int all_limbs) {
  return {larger(0, smaller(needed.first - (limbs - needed.count) / 2, all_limbs - limbs)), limbs};
}

}  // namespace samebits::detail::cuda

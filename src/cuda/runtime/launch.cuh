// Starting kernels, and a few things that every kernel needs.
#pragma once

#include "cuda/runtime/launch_config.hpp"
#include "samebits/detail/intrinsics.hpp"

namespace samebits::detail::cuda {

inline constexpr unsigned whole_warp = 0xffffffffU;

template <class... Parameters>
cudaError_t try_launch(const queue& on, void (*kernel)(Parameters...), const launch_shape& shape,
                       launch_kind kind, const std::type_identity_t<Parameters>&... arguments) {
  const launch_config config(on, reinterpret_cast<const void*>(kernel), shape, kind);
  return cudaLaunchKernelEx(config.get(), kernel, arguments...);
}

template <class... Parameters>
void launch(const queue& on, void (*kernel)(Parameters...), const launch_shape& shape,
            const std::type_identity_t<Parameters>&... arguments) {
  check(try_launch(on, kernel, shape, launch_kind::ordinary, arguments...), "starting a kernel");
}

// A programmatic dependent launch, for a kernel that follows another of the same call. It may start before
// that one ends, so it must call follow_earlier_kernels before it touches anything but the call's inputs.
template <class... Parameters>
void launch_next(const queue& on, void (*kernel)(Parameters...), const launch_shape& shape,
                 const std::type_identity_t<Parameters>&... arguments) {
  check(try_launch(on, kernel, shape, launch_kind::dependent, arguments...), "starting a kernel");
}

// For a kernel that loops over `count` items with for_each_item.
inline launch_shape over_items(int64_t count, int threads = 256) {
  return {larger<int64_t>(1, smaller<int64_t>(divide_up<int64_t>(count, threads), 1 << 24)), threads, 0};
}

template <class Visit>
__device__ __forceinline__ void for_each_item(int64_t count, Visit&& visit) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
#pragma unroll 1
  for (int64_t item = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; item < count; item += step) visit(item);
}

__device__ __forceinline__ void atomic_add_64(uint64_t* target, uint64_t amount) {
  atomicAdd(reinterpret_cast<unsigned long long*>(target), amount);
}

__device__ __forceinline__ uint64_t or_in_warp(uint64_t word) {
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) word |= __shfl_xor_sync(whole_warp, word, distance);
  return word;
}

struct block_prefix {
  uint32_t before;
  uint32_t total;
};

// The sum over lower threads, and over all. Every thread calls it, with a barrier between one call and the
// next.
__device__ __forceinline__ block_prefix prefix_in_block(uint32_t own) {
  __shared__ uint32_t warp_totals[32];
  const auto prefix_in_warp = [lane = threadIdx.x % 32](uint32_t sum) {
#pragma unroll
    for (unsigned distance = 1; distance < 32; distance *= 2) {
      const uint32_t lower = __shfl_up_sync(whole_warp, sum, distance);
      if (lane >= distance) sum += lower;
    }
    return sum;
  };
  const uint32_t inclusive = prefix_in_warp(own);
  if (threadIdx.x % 32 == 31) warp_totals[threadIdx.x / 32] = inclusive;
  __syncthreads();
  const uint32_t warp_total = threadIdx.x % 32 < blockDim.x / 32 ? warp_totals[threadIdx.x % 32] : 0;
  const uint32_t warps = prefix_in_warp(warp_total);
  return {__shfl_sync(whole_warp, warps - warp_total, threadIdx.x / 32) + inclusive - own,
          __shfl_sync(whole_warp, warps, 31)};
}

}  // namespace samebits::detail::cuda

// Kernels whose blocks all run at once, and so can wait for each other. Their steps cost no launch, and a
// step that the data does not call for costs nothing.
#pragma once

#include <cooperative_groups.h>

#include "cuda/runtime/launch.cuh"

namespace samebits::detail::cuda {

// False if the process has too few multiprocessors for it. It must first call follow_earlier_kernels.
template <class... Parameters>
bool try_launch_cluster(const queue& on, void (*kernel)(Parameters...), const launch_shape& shape,
                        const std::type_identity_t<Parameters>&... arguments) {
  const void* pointers[] = {&arguments...};
  return on.try_launch_cluster(reinterpret_cast<const void*>(kernel), shape, pointers);
}

// It may get fewer blocks than it asks for, and must first call follow_earlier_kernels.
template <class... Parameters>
void launch_together(const queue& on, void (*kernel)(Parameters...), const launch_shape& shape,
                     bool as_cluster, const std::type_identity_t<Parameters>&... arguments) {
  const void* pointers[] = {&arguments...};
  on.launch_together(reinterpret_cast<const void*>(kernel), shape, pointers, as_cluster);
}

// Afterwards each thread sees what all have written.
__device__ __forceinline__ void wait_for_grid() {
#if __CUDA_ARCH__ >= 900
  if (__clusterSizeInBlocks() == gridDim.x) return cooperative_groups::this_cluster().sync();
#endif
  cooperative_groups::this_grid().sync();
}

// One word for each block, written before a wait and read after it, which needs no clearing.
struct block_votes {
  uint32_t* words;

  // The bits are the same in all of the block's threads.
  __device__ __forceinline__ void post(uint32_t bits) const {
    if (threadIdx.x == 0) words[blockIdx.x] = bits;
  }

  __device__ __forceinline__ void cast(bool own) const { post(__syncthreads_or(own)); }

  // The bits of the blocks that this thread looks at. All its block's threads together look at all.
  __device__ __forceinline__ uint32_t own_share() const {
    uint32_t bits = 0;
#pragma unroll 1
    for (unsigned block = threadIdx.x; block < gridDim.x; block += blockDim.x) bits |= words[block];
    return bits;
  }

  __device__ __forceinline__ bool any() const { return __syncthreads_or(own_share()) != 0; }
};

// By the whole grid. The memory is aligned to 16 bytes, and so is its end once rounded up.
__device__ __forceinline__ void clear_in_grid(void* memory, int64_t bytes) {
  for_each_item(divide_up<int64_t>(bytes, sizeof(uint4)),
                [&](int64_t at) { static_cast<uint4*>(memory)[at] = {}; });
}

}  // namespace samebits::detail::cuda

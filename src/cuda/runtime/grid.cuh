// Kernels whose blocks all run at once, and so can wait for each other. Their steps cost no launch, and a
// step that the data does not call for costs nothing.
#pragma once

#include <cooperative_groups.h>

#include "cuda/runtime/launch.cuh"

namespace samebits::detail::cuda {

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

  // Gives the block's vote.
  __device__ __forceinline__ bool cast(bool own) const {
    const int any = __syncthreads_or(own);
    if (threadIdx.x == 0) words[blockIdx.x] = any;
    return any != 0;
  }

  __device__ __forceinline__ bool any() const {
    bool found = false;
#pragma unroll 1
    for (unsigned block = threadIdx.x; block < gridDim.x; block += blockDim.x) found |= words[block] != 0;
    return __syncthreads_or(found) != 0;
  }
};

// By the whole grid. The memory is aligned to 16 bytes, and so is its end once rounded up.
__device__ __forceinline__ void clear_in_grid(void* memory, int64_t bytes) {
  for_each_item(divide_up<int64_t>(bytes, sizeof(uint4)),
                [&](int64_t at) { static_cast<uint4*>(memory)[at] = {}; });
}

}  // namespace samebits::detail::cuda

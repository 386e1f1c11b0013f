// Kernels whose blocks all run at once, and so can wait for each other. Their steps cost no launch, and a
// step that the data does not call for costs nothing.
#pragma once

#include <cooperative_groups.h>

#include "cuda/runtime/launch.cuh"

namespace samebits::detail::cuda {

// False if the stream's context has no room for so large a cluster. The kernel must first call
// follow_earlier_kernels.
template <class... Parameters>
bool try_launch_cluster(const queue& on, void (*kernel)(Parameters...), const launch_shape& shape,
                        const std::type_identity_t<Parameters>&... arguments) {
  if (shape.blocks > 1 && shape.blocks > room_for(on, reinterpret_cast<const void*>(kernel), shape).cluster)
    return false;
  check(try_launch(on, kernel, shape, launch_kind::cluster, arguments...), "starting a kernel");
  return true;
}

// As one cluster, or else in a cooperative launch. The kernel may get fewer blocks than it asks for, and must
// first call follow_earlier_kernels.
template <class... Parameters>
void launch_together(const queue& on, void (*kernel)(Parameters...), launch_shape shape, bool as_cluster,
                     const std::type_identity_t<Parameters>&... arguments) {
  const block_room room = room_for(on, reinterpret_cast<const void*>(kernel), shape);
  const launch_kind kind = as_cluster && room.cluster > 0 ? launch_kind::cluster : launch_kind::cooperative;
  shape.blocks = smaller<int64_t>(shape.blocks, kind == launch_kind::cluster ? room.cluster : room.grid);
  // Before CUDA 12.4, a context that has only some of the multiprocessors does not say so.
  for (;; shape.blocks /= 2) {
    const cudaError_t status = try_launch(on, kernel, shape, kind, arguments...);
    if (status != cudaErrorCooperativeLaunchTooLarge || shape.blocks == 1)
      return check(status, "starting a kernel");
    cudaGetLastError();
  }
}

// Afterwards each thread sees what all have written.
__device__ __forceinline__ void wait_for_grid() {
  if (grid_is_one_cluster()) return wait_for_cluster();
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

// Inline PTX, and the intrinsics that only some GPUs have. atomic_ptx.hpp has the atomic instructions. All
// other device code is CUDA C++ that means the same on every GPU.
#pragma once

#include "samebits/detail/config.hpp"

#ifdef __CUDACC__

namespace samebits::detail {

// Arithmetic

// a * b + c, which the compiler cannot take apart.
__device__ __forceinline__ uint32_t multiply_add(uint32_t a, uint32_t b, uint32_t c) {
  uint32_t result;
  asm("mad.lo.u32 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
  return result;
}

// Adds the carry out of a + b to the 64-bit number in `low` and `high`.
__device__ __forceinline__ void add_carry_of(uint32_t a, uint32_t b, uint32_t& low, uint32_t& high) {
  asm("{ .reg .u32 sum; add.cc.u32 sum, %2, %3; addc.cc.u32 %0, %0, 0; addc.u32 %1, %1, 0; }"
      : "+r"(low), "+r"(high)
      : "r"(a), "r"(b));
}

// Unlike the operators, these keep subnormals whatever the compiler's flags.
__device__ __forceinline__ float ieee_add(float a, float b) {
  asm("add.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

__device__ __forceinline__ float ieee_multiply(float a, float b) {
  asm("mul.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

// 16-bit floats are passed as their bits.
__device__ __forceinline__ float convert_float16(std::uint16_t bits) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(bits));
  return wide;
}

__device__ __forceinline__ std::uint16_t fma_float16(std::uint16_t a, std::uint16_t b, std::uint16_t c) {
  asm("fma.rn.f16 %0, %0, %1, %2;" : "+h"(a) : "h"(b), "h"(c));
  return a;
}

// From sm_80 on.
__device__ __forceinline__ std::uint16_t fma_bfloat16(std::uint16_t a, std::uint16_t b, std::uint16_t c) {
  asm("fma.rn.bf16 %0, %0, %1, %2;" : "+h"(a) : "h"(b), "h"(c));
  return a;
}

// Always 1, but the compiler cannot see that.
__device__ __forceinline__ int opaque_one() {
  int one;
  asm("mov.u32 %0, 1;" : "=r"(one));
  return one;
}

// These two change nothing, but the compiler forgets where the value came from.
__device__ __forceinline__ void make_opaque(uint32_t& number) { asm volatile("" : "+r"(number)); }

template <class T>
__device__ __forceinline__ void make_opaque(T*& pointer) {
  asm("" : "+l"(pointer));
}

// Shared memory

__device__ __forceinline__ uint32_t* dynamic_shared_memory() {
  extern __shared__ __align__(16) uint32_t dynamic_words[];
  return dynamic_words;
}

__device__ __forceinline__ uint32_t dynamic_shared_bytes() {
  uint32_t bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  return bytes;
}

// The 32-bit address that the next two take.
__device__ __forceinline__ uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

__device__ __forceinline__ void add_shared(uint32_t address, uint32_t amount) {
  asm volatile("red.shared.add.u32 [%0], %1;" ::"r"(address), "r"(amount) : "memory");
}

__device__ __forceinline__ int32_t fetch_add_shared(uint32_t address, uint32_t amount) {
  int32_t old;
  asm volatile("atom.shared.add.u32 %0, [%1], %2;" : "=r"(old) : "r"(address), "r"(amount) : "memory");
  return old;
}

// Lanes

__device__ __forceinline__ unsigned lane_in_warp() {
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

// The highest lane of a mask, or -1 for none.
__device__ __forceinline__ int last_of(unsigned lanes) {
  int lane;
  asm("bfind.u32 %0, %1;" : "=r"(lane) : "r"(lanes));
  return lane;
}

// Reductions over all 32 lanes of a warp, from sm_80 on

#if __CUDA_ARCH__ >= 800
__device__ __forceinline__ constexpr bool has_warp_reductions() { return true; }
__device__ __forceinline__ uint32_t warp_min(uint32_t own) { return __reduce_min_sync(~0U, own); }
__device__ __forceinline__ uint32_t warp_max(uint32_t own) { return __reduce_max_sync(~0U, own); }
__device__ __forceinline__ uint32_t warp_sum(uint32_t own) { return __reduce_add_sync(~0U, own); }
__device__ __forceinline__ int32_t warp_sum(int32_t own) { return __reduce_add_sync(~0U, own); }
#else
__device__ __forceinline__ constexpr bool has_warp_reductions() { return false; }
// Declared for code that has_warp_reductions() rules out.
__device__ __forceinline__ uint32_t warp_min(uint32_t own) { return own; }
__device__ __forceinline__ uint32_t warp_max(uint32_t own) { return own; }
__device__ __forceinline__ uint32_t warp_sum(uint32_t own) { return own; }
__device__ __forceinline__ int32_t warp_sum(int32_t own) { return own; }
#endif

// The rest serves only the compiled library, which nvcc builds.
#ifdef __NVCC__

// Prefetching

__device__ __forceinline__ void prefetch_to_l1(const void* address) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

__device__ __forceinline__ void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

#if __CUDA_ARCH__ >= 900
inline constexpr bool has_bulk_prefetch = true;
#else
inline constexpr bool has_bulk_prefetch = false;
#endif

// The address and the size are multiples of 16.
template <size_t Bytes>
__device__ __forceinline__ void bulk_prefetch_to_l2(const void* address) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "n"(Bytes));
}

// Programmatic dependent launch, from sm_90 on. Before, a kernel starts only once the earlier ones have
// ended.

// Waits until the stream's earlier kernels have ended, and lets the next one take its place in line.
__device__ __forceinline__ void follow_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// Lets the next kernel take its place in line, in a kernel that need not wait for an earlier one.
__device__ __forceinline__ void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// Clusters, from sm_90 on. Before, a block is on its own.

__device__ __forceinline__ bool grid_is_one_cluster() {
#if __CUDA_ARCH__ >= 900
  return __clusterSizeInBlocks() == gridDim.x;
#else
  return false;
#endif
}

// Afterwards each thread sees what all the cluster's threads have written.
__device__ __forceinline__ void wait_for_cluster() {
#if __CUDA_ARCH__ >= 900
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
#else
  __syncthreads();
#endif
}

// The same place in the shared memory of another block of the cluster.
template <class T>
__device__ __forceinline__ T* in_cluster_block(T* own, [[maybe_unused]] uint32_t block) {
#if __CUDA_ARCH__ >= 900
  return static_cast<T*>(__cluster_map_shared_rank(own, block));
#else
  return own;
#endif
}

#endif

}  // namespace samebits::detail

#endif

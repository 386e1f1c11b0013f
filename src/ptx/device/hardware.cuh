// The inline PTX that only the rewriter's device code needs. What it shares with the library is in
// samebits/detail/intrinsics.hpp.
#pragma once

#include "ptx/device/shadow.hpp"
#include "samebits/detail/intrinsics.hpp"

namespace samebits::ptx {

template <class T>
__device__ __forceinline__ T* global_pointer(uint64_t address) {
  return static_cast<T*>(__cvta_global_to_generic(address));
}

// Rare paths are called through this pointer. If the assembler can see which function is called, it adds that
// function's registers to the kernel's. Called through a pointer, the function saves and reuses the kernel's.
template <auto& Function>
__constant__ auto* out_of_line = &Function;

// These may be served by this multiprocessor's cache, and so may miss other multiprocessors' writes.
__device__ __forceinline__ uint64_t load_cached(const uint64_t* word) {
  uint64_t value;
  asm volatile("ld.relaxed.cta.global.L1::evict_last.u64 %0, [%1];"
               : "=l"(value)
               : "l"(__cvta_generic_to_global(word)));
  return value;
}

__device__ __forceinline__ void store_cached(uint64_t* word, uint64_t value) {
  asm volatile("st.relaxed.cta.global.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(word)), "l"(value));
}

__device__ __forceinline__ bool load_cached(const std::uint8_t* flag) {
  uint32_t value;
  asm volatile("ld.relaxed.cta.global.u8 %0, [%1];" : "=r"(value) : "l"(__cvta_generic_to_global(flag)));
  return value != 0;
}

// In a kernel with a fence, the compiler makes even an unused atomicAdd wait for its reply.
__device__ __forceinline__ void add_without_reply(void* word, int64_t amount) {
  asm volatile("red.relaxed.gpu.global.add.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(word)), "l"(amount));
}

// 0 for a negative power. In C++ that shift would be undefined.
__device__ __forceinline__ int32_t power_of_two_or_zero(int power) {
  int32_t result;
  asm("shl.b32 %0, 1, %1;" : "=r"(result) : "r"(power));
  return result;
}

// From C++, the compiler would widen both factors and multiply in 64 bits.
__device__ __forceinline__ int64_t wide_product(int32_t a, int32_t b) {
  int64_t product;
  asm("mul.wide.s32 %0, %1, %2;" : "=l"(product) : "r"(a), "r"(b));
  return product;
}

__device__ __forceinline__ uint32_t lanes_below() {
  uint32_t lanes;
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(lanes));
  return lanes;
}

__device__ __forceinline__ uint32_t multiprocessor_number() {
  uint32_t number;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(number));
  return number;
}

__device__ __forceinline__ uint32_t launch_number() {
  uint64_t number;
  asm("mov.u64 %0, %%gridid;" : "=l"(number));
  return static_cast<uint32_t>(number);
}

__device__ __forceinline__ uint32_t clock_ticks() {
  uint32_t ticks;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(ticks));
  return ticks;
}

// Unlike __syncthreads, it lets the lanes of a warp arrive apart.
__device__ __forceinline__ void wait_for_block() { __barrier_sync(0); }

// The rewriter declares this name with the alignment of the kernel's own dynamic shared memory.
extern "C" __shared__ __align__(16) char samebits_dynamic_shared[];

__device__ __forceinline__ char* end_of_shared_memory() {
  return samebits_dynamic_shared + detail::dynamic_shared_bytes();
}

__device__ __forceinline__ uint32_t nearest_half(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

// Sums and maxima over some lanes of a warp. Before sm_80 they are quick only over all of its lanes.
#if __CUDA_ARCH__ >= 800
__device__ __forceinline__ bool can_reduce(uint32_t) { return true; }
__device__ __forceinline__ uint32_t sum_of_lanes(uint32_t lanes, uint32_t value) {
  return __reduce_add_sync(lanes, value);
}
__device__ __forceinline__ int max_of_lanes(uint32_t lanes, int value) {
  return __reduce_max_sync(lanes, value);
}
#else
__device__ __forceinline__ bool can_reduce(uint32_t lanes) { return lanes == ~0U; }

__device__ __forceinline__ uint32_t sum_of_lanes(uint32_t lanes, uint32_t value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(lanes, value, step);
  return value;
}

__device__ __forceinline__ int max_of_lanes(uint32_t lanes, int value) {
  for (int step = 16; step > 0; step /= 2) value = max(value, __shfl_xor_sync(lanes, value, step));
  return value;
}
#endif

}  // namespace samebits::ptx

// The atomic instructions that CUDA offers only through headers which NVRTC may lack, or in too few scopes.
#pragma once

#include "samebits/detail/memory_orders.hpp"
#include "samebits/detail/scalar_traits.hpp"

#define SAMEBITS_SCOPED_PTX(scope, opcode, rest, ...)          \
  do {                                                         \
    if ((scope) == thread_scope::device) {                     \
      asm volatile(opcode ".gpu" rest __VA_ARGS__ : "memory"); \
    } else if ((scope) == thread_scope::block) {               \
      asm volatile(opcode ".cta" rest __VA_ARGS__ : "memory"); \
    } else {                                                   \
      asm volatile(opcode ".sys" rest __VA_ARGS__ : "memory"); \
    }                                                          \
  } while (false)

namespace samebits::detail::atomics {

__device__ __forceinline__ void fence(memory_order order, thread_scope scope) {
  if (order == memory_order_seq_cst) {
    SAMEBITS_SCOPED_PTX(scope, "fence.sc", ";", : :);
  } else if (!is_relaxed(order)) {
    SAMEBITS_SCOPED_PTX(scope, "fence.acq_rel", ";", : :);
  }
}

template <class T>
__device__ __forceinline__ T acquiring_load(const T* target, thread_scope scope) {
  unsigned long long bits;
#define SAMEBITS_LOAD(type) \
  SAMEBITS_SCOPED_PTX(scope, "ld.acquire", type " %0, [%1];", : "=l"(bits) : "l"(target))
  if constexpr (sizeof(T) == 1) SAMEBITS_LOAD(".u8");
  if constexpr (sizeof(T) == 2) SAMEBITS_LOAD(".u16");
  if constexpr (sizeof(T) == 4) SAMEBITS_LOAD(".u32");
  if constexpr (sizeof(T) == 8) SAMEBITS_LOAD(".u64");
#undef SAMEBITS_LOAD
  return from_bits<T>(bits);
}

__device__ __forceinline__ std::uint16_t swap_16_bits(std::uint16_t* target, std::uint16_t expected,
                                                      std::uint16_t desired, thread_scope scope) {
  std::uint16_t old;
  SAMEBITS_SCOPED_PTX(scope, "atom", ".cas.b16 %0, [%1], %2, %3;",
                      : "=h"(old)
                      : "l"(target), "h"(expected), "h"(desired));
  return old;
}

template <class Half>
inline constexpr bool has_half_add = is_float16<Half> || (is_bfloat16<Half> && __CUDA_ARCH__ >= 900);

// Of one 16-bit float, or of an aligned pair. A pair that is known to be global needs no reply from memory.
template <class Half, class T>
__device__ __forceinline__ T add_halves(T* target, T operand, thread_scope scope) {
  const bits_type<T> bits = bits_of(operand);
  bits_type<T> old;
#define SAMEBITS_ADD(space_and_type, size, address)                   \
  SAMEBITS_SCOPED_PTX(scope, "atom", space_and_type " %0, [%1], %2;", \
                      : "=" size(old)                                 \
                      : "l"(address), size(bits))
  if constexpr (sizeof(T) == 2) {
    if constexpr (is_float16<Half>) SAMEBITS_ADD(".add.noftz.f16", "h", target);
    if constexpr (is_bfloat16<Half>) SAMEBITS_ADD(".add.noftz.bf16", "h", target);
  } else if (__isGlobal(target)) {
    const size_t address = __cvta_generic_to_global(target);
    if constexpr (is_float16<Half>) SAMEBITS_ADD(".global.add.noftz.f16x2", "r", address);
    if constexpr (is_bfloat16<Half>) SAMEBITS_ADD(".global.add.noftz.bf16x2", "r", address);
  } else {
    if constexpr (is_float16<Half>) SAMEBITS_ADD(".add.noftz.f16x2", "r", target);
    if constexpr (is_bfloat16<Half>) SAMEBITS_ADD(".add.noftz.bf16x2", "r", target);
  }
#undef SAMEBITS_ADD
  return from_bits<T>(old);
}

// CUDA 12.0's assembler lacks them.
#if __CUDA_ARCH__ >= 900 && !(__CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ == 0)
inline constexpr bool has_vector_add = true;
#else
inline constexpr bool has_vector_add = false;
#endif

// Of two or four aligned floats in global memory.
template <class Vector>
__device__ __forceinline__ Vector add_floats(Vector* target, Vector operand, thread_scope scope) {
  const size_t address = __cvta_generic_to_global(target);
  Vector old;
  float* const to = old.parts;
  const float* const from = operand.parts;
  if constexpr (Vector::count == 2) {
    SAMEBITS_SCOPED_PTX(scope, "atom", ".global.add.v2.f32 {%0, %1}, [%2], {%3, %4};",
                        : "=f"(to[0]), "=f"(to[1])
                        : "l"(address), "f"(from[0]), "f"(from[1]));
  } else {
    SAMEBITS_SCOPED_PTX(scope, "atom", ".global.add.v4.f32 {%0, %1, %2, %3}, [%4], {%5, %6, %7, %8};",
                        : "=f"(to[0]), "=f"(to[1]), "=f"(to[2]), "=f"(to[3])
                        : "l"(address), "f"(from[0]), "f"(from[1]), "f"(from[2]), "f"(from[3]));
  }
  return old;
}

#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204

// Shared memory has instructions of its own, so a target there is named by its address in that space.
#define SAMEBITS_ON_128_BITS(before, after, ...)                                                           \
  if (__isShared(target)) {                                                                                \
    SAMEBITS_SCOPED_PTX(scope, before, ".shared" after,                                                    \
                        : "=l"(old.low), "=l"(old.high)                                                    \
                        : "l"(__cvta_generic_to_shared(target)), __VA_ARGS__);                             \
  } else {                                                                                                 \
    SAMEBITS_SCOPED_PTX(scope, before, after, : "=l"(old.low), "=l"(old.high) : "l"(target), __VA_ARGS__); \
  }

__device__ __forceinline__ double_word swap_128_bits(double_word* target, double_word expected,
                                                     double_word desired, thread_scope scope) {
  double_word old;
  SAMEBITS_ON_128_BITS("{ .reg .b128 a, b; mov.b128 a, {%3, %4}; mov.b128 b, {%5, %6}; atom",
                       ".cas.b128 a, [%2], a, b; mov.b128 {%0, %1}, a; }", "l"(expected.low),
                       "l"(expected.high), "l"(desired.low), "l"(desired.high))
  return old;
}

__device__ __forceinline__ double_word exchange_128_bits(double_word* target, double_word value,
                                                         thread_scope scope) {
  double_word old;
  SAMEBITS_ON_128_BITS("{ .reg .b128 a; mov.b128 a, {%3, %4}; atom",
                       ".exch.b128 a, [%2], a; mov.b128 {%0, %1}, a; }", "l"(value.low), "l"(value.high))
  return old;
}

#undef SAMEBITS_ON_128_BITS

#else

// It is never defined, so its name is the error for a kernel that needs it. A static_assert would also stop
// a file whose 16-byte operations are all on the host, since nvcc compiles those for the device as well.
extern "C" __device__ double_word samebits_atomics_on_16_bytes_need_sm_90_and_cuda_12_4();

__device__ __forceinline__ double_word swap_128_bits(double_word*, double_word, double_word, thread_scope) {
  return samebits_atomics_on_16_bytes_need_sm_90_and_cuda_12_4();
}

__device__ __forceinline__ double_word exchange_128_bits(double_word*, double_word, thread_scope) {
  return samebits_atomics_on_16_bytes_need_sm_90_and_cuda_12_4();
}

#endif

}  // namespace samebits::detail::atomics

#undef SAMEBITS_SCOPED_PTX

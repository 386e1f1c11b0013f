// Stands in for include/samebits/detail/atomic_ptx.hpp. One thread runs at a time, so scopes and fences
// change nothing.
#pragma once

#include "samebits/detail/intrinsics.hpp"
#include "samebits/detail/memory_orders.hpp"
#include "samebits/detail/scalar_traits.hpp"

namespace samebits::detail::atomics {

inline void fence(memory_order /*order*/, thread_scope /*scope*/) {}

// It is how a thread waits for another.
template <class T>
T acquiring_load(const T* target, thread_scope /*scope*/) {
  emulator::let_others_run();
  return emulator::aligned(target);
}

inline std::uint16_t swap_16_bits(std::uint16_t* target, std::uint16_t expected, std::uint16_t desired,
                                  thread_scope /*scope*/) {
  return emulator::compare_and_swap(target, expected, desired);
}

template <class Half>
inline constexpr bool has_half_add = is_float16<Half> || is_bfloat16<Half>;

template <class Half, class T>
T add_halves(T* target, T operand, thread_scope /*scope*/) {
  const auto add = [](std::uint16_t a, std::uint16_t b) -> uint32_t {
    return (is_float16<Half> ? fma_float16 : fma_bfloat16)(a, Half(1).bits, b);
  };
  const uint32_t terms = bits_of(operand);
  return emulator::update(target, [&](T old) {
    const uint32_t totals = bits_of(old);
    return from_bits<T>(add(totals >> 16, terms >> 16) << 16 | add(totals, terms));
  });
}

inline constexpr bool has_vector_add = true;

template <class Vector>
Vector add_floats(Vector* target, Vector operand, thread_scope /*scope*/) {
  float* const parts = emulator::aligned(target).parts;
  for (int at = 0; at < Vector::count; ++at) operand.parts[at] = atomicAdd(parts + at, operand.parts[at]);
  return operand;
}

inline double_word swap_128_bits(double_word* target, double_word expected, double_word desired,
                                 thread_scope /*scope*/) {
  return emulator::compare_and_swap(target, expected, desired);
}

inline double_word exchange_128_bits(double_word* target, double_word value, thread_scope /*scope*/) {
  return atomicExch(target, value);
}

}  // namespace samebits::detail::atomics

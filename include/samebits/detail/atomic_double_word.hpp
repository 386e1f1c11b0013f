// Atomic operations on 16 bytes. Processors can swap those, but not all can load or store them in one piece,
// so every operation is a swap. On the host, that orders all other accesses too.
#pragma once

#ifdef __CUDA_ARCH__
#include "samebits/detail/atomic_device.hpp"
#else
#include "samebits/detail/atomic_host.hpp"
#endif

namespace samebits::detail::atomics {
#ifndef __CUDA_ARCH__
#if defined(__x86_64__) && defined(__clang__)
__attribute__((target("cx16"), noinline))  // Clang would inline it into callers that lack the instruction.
#elif defined(__x86_64__)
__attribute__((target("cx16")))
#endif
inline uint128_t
swap_on_host(uint128_t* target, uint128_t expected, uint128_t desired) {
  return __sync_val_compare_and_swap(target, expected, desired);  // The __atomic form would need libatomic.
}
#endif

SAMEBITS_INLINE double_word compare_and_swap(double_word* target, double_word expected, double_word desired,
                                             [[maybe_unused]] atomic_options options) {
#ifdef __CUDA_ARCH__
  return fenced(options, [&] { return swap_128_bits(target, expected, desired, options.scope); });
#else
  return bit_cast<double_word>(swap_on_host(reinterpret_cast<uint128_t*>(target),
                                            bit_cast<uint128_t>(expected), bit_cast<uint128_t>(desired)));
#endif
}

// Swapping zero for zero changes nothing, whatever the target holds.
SAMEBITS_INLINE double_word load(double_word* target, atomic_options options) {
  return compare_and_swap(target, double_word{}, double_word{},
                          {options.scope, order_for_load(options.order)});
}

template <class Function>
SAMEBITS_INLINE double_word update(double_word* target, Function&& function, atomic_options options) {
  for (double_word seen = load(target, {options.scope});;) {
    const double_word found = compare_and_swap(target, seen, function(seen), options);
    if (found == seen) return seen;
    seen = found;
  }
}

template <op Op>
SAMEBITS_INLINE double_word fetch(double_word* target, double_word value, atomic_options options) {
  static_assert(Op == op::exch);
#ifdef __CUDA_ARCH__
  return fenced(options, [&] { return exchange_128_bits(target, value, options.scope); });
#else
  return update(
      target, [value](double_word /*old*/) { return value; }, options);
#endif
}

SAMEBITS_INLINE void store(double_word* target, double_word value, atomic_options options) {
  fetch<op::exch>(target, value, {options.scope, order_for_store(options.order)});
}

}  // namespace samebits::detail::atomics

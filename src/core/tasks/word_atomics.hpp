// Relaxed atomics on unsigned words, for tasks, which run on either device. Each returns what the word held.
#pragma once

#include "samebits/dtype.hpp"

namespace samebits::detail {

template <class Word>
SAMEBITS_INLINE Word add_atomically(Word* target, Word amount) {
#ifdef __CUDA_ARCH__
  using native = std::conditional_t<sizeof(Word) == 8, unsigned long long, unsigned>;
  return atomicAdd(reinterpret_cast<native*>(target), static_cast<native>(amount));
#else
  return __atomic_fetch_add(target, amount, __ATOMIC_RELAXED);
#endif
}

SAMEBITS_INLINE uint32_t or_atomically(uint32_t* target, uint32_t bits) {
#ifdef __CUDA_ARCH__
  return atomicOr(target, bits);
#else
  return __atomic_fetch_or(target, bits, __ATOMIC_RELAXED);
#endif
}

SAMEBITS_INLINE uint32_t exchange_atomically(uint32_t* target, uint32_t value) {
#ifdef __CUDA_ARCH__
  return atomicExch(target, value);
#else
  return __atomic_exchange_n(target, value, __ATOMIC_RELAXED);
#endif
}

SAMEBITS_INLINE uint64_t set_if_zero(uint64_t* word, uint64_t value) {
#ifdef __CUDA_ARCH__
  return atomicCAS(reinterpret_cast<unsigned long long*>(word), 0ULL, static_cast<unsigned long long>(value));
#else
  uint64_t seen = 0;
  __atomic_compare_exchange_n(word, &seen, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return seen;
#endif
}

}  // namespace samebits::detail

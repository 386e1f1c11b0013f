// Atomics, fences, and loads and stores with cache hints. One thread runs at a time, so plain accesses do.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "machine/thread.hpp"

namespace samebits::emulator {

template <class T>
T& aligned(T* address) {
  if (reinterpret_cast<std::uintptr_t>(address) % sizeof(T) != 0) fail("an address is misaligned");
  return *address;
}

// Stores change(old), and returns the old value.
template <class T, class Change>
T update(T* target, Change change) {
  const T old = aligned(target);
  *target = change(old);
  note_atomic(std::memcmp(&old, target, sizeof(T)) != 0);
  return old;
}

template <class T>
T atomic_sum(const T* target, T old, T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<std::make_unsigned_t<T>>(old) + value);
  } else if constexpr (std::is_same_v<T, float>) {
    // In global memory, a GPU takes subnormal float32 for zero.
    const auto flushed = [](float x) {
      return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x;
    };
    return is_shared(target) ? old + value : flushed(flushed(old) + flushed(value));
  } else {
    return old + value;
  }
}

// The others run first, or no loop of compare-and-swap would ever have to try again.
template <class T>
T compare_and_swap(T* target, T expected, T desired) {
  let_others_run();
  return update(target, [&](T old) { return old == expected ? desired : old; });
}

}  // namespace samebits::emulator

#define SAMEBITS_ATOMIC(name, new_value)                                                               \
  template <class T>                                                                                   \
  T name(T* target, std::type_identity_t<T> value) {                                                   \
    return samebits::emulator::update(target, [&]([[maybe_unused]] T old) -> T { return new_value; }); \
  }

#define SAMEBITS_ATOMICS_OF_SCOPE(scope)                                                             \
  SAMEBITS_ATOMIC(atomicAdd##scope, samebits::emulator::atomic_sum(target, old, value))              \
  SAMEBITS_ATOMIC(atomicSub##scope, static_cast<std::make_unsigned_t<T>>(old) - value)               \
  SAMEBITS_ATOMIC(atomicMin##scope, std::min(old, value))                                            \
  SAMEBITS_ATOMIC(atomicMax##scope, std::max(old, value))                                            \
  SAMEBITS_ATOMIC(atomicInc##scope, old >= value ? 0 : old + 1)                                      \
  SAMEBITS_ATOMIC(atomicDec##scope, old == 0 || old > value ? value : old - 1)                       \
  SAMEBITS_ATOMIC(atomicAnd##scope, (old & value))                                                   \
  SAMEBITS_ATOMIC(atomicOr##scope, old | value)                                                      \
  SAMEBITS_ATOMIC(atomicXor##scope, old ^ value)                                                     \
  SAMEBITS_ATOMIC(atomicExch##scope, value)                                                          \
  template <class T>                                                                                 \
  T atomicCAS##scope(T* target, std::type_identity_t<T> expected, std::type_identity_t<T> desired) { \
    return samebits::emulator::compare_and_swap(target, expected, desired);                          \
  }

SAMEBITS_ATOMICS_OF_SCOPE()
SAMEBITS_ATOMICS_OF_SCOPE(_block)
SAMEBITS_ATOMICS_OF_SCOPE(_system)

#undef SAMEBITS_ATOMICS_OF_SCOPE
#undef SAMEBITS_ATOMIC

inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}
inline void __nanosleep(unsigned /*nanoseconds*/) { samebits::emulator::let_others_run(); }

inline bool __isShared(const void* pointer) { return samebits::emulator::is_shared(pointer); }
inline bool __isGlobal(const void* pointer) { return !__isShared(pointer); }

template <class T>
T __ldg(const T* address) {
  return samebits::emulator::aligned(address);
}
#define __ldca __ldg
#define __ldcg __ldg
#define __ldcs __ldg

template <class T>
void __stcs(T* address, T value) {
  samebits::emulator::aligned(address) = value;
}

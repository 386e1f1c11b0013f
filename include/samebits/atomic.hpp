// Atomic operations on plain variables, for kernels and for host threads. They take a pointer and CUDA's
// argument order, return the old value, and are relaxed and of device scope unless the options say otherwise:
//
//   samebits::atomic_max(&peak, x);
//   samebits::atomic_exch(&lock, 1, {.scope = thread_scope::block, .order = std::memory_order_acquire});
//
// In a kernel the target must be in global or shared memory, and an 8 or 16-bit one in an allocation that
// covers the aligned four bytes around it. Loads, stores and swaps of 16 bytes need sm_90 and CUDA 12.4.
#pragma once

#include "samebits/atomic_options.hpp"
#include "samebits/detail/atomic_dispatch.hpp"
#include "samebits/half.hpp"

namespace samebits {

template <class T>
SAMEBITS_INLINE T atomic_load(const T* target, atomic_options options = {}) {
  return detail::atomics::checked_load(target, options);
}

template <class T>
SAMEBITS_INLINE void atomic_store(T* target, detail::operand_of<T> value, atomic_options options = {}) {
  detail::atomics::checked_store(target, value, options);
}

template <class T>
SAMEBITS_INLINE T atomic_exch(T* target, detail::operand_of<T> value, atomic_options options = {}) {
  return detail::atomics::checked_exchange(target, value, options);
}

// Stores `desired` if the target has the bits of `expected`: -0 is not +0, and a NaN is itself.
template <class T>
SAMEBITS_INLINE T atomic_cas(T* target, detail::operand_of<T> expected, detail::operand_of<T> desired,
                             atomic_options options = {}) {
  return detail::atomics::checked_swap(target, expected, desired, options);
}

// Stores function(old). The function is called again whenever another thread got there first. In a kernel it
// must be device code. The last parameter only has the compiler check that.
template <class T, class Function>
SAMEBITS_INLINE T atomic_update(T* target, Function function, atomic_options options = {},
                                bool /*unused*/ = SAMEBITS_CHECK_CALL_IN_CALLER(T, Function)) {
  return detail::atomics::checked_update(target, function, options);
}

// Integers wrap. Floats round every time, so their total depends on the order: see exact.hpp and fixed.hpp.
// Add, sub, mul, min and max also take float2, float4, __half2 and the like, and add and sub take complex
// numbers. Each part of those is atomic by itself.
template <class T, class = detail::unless_cell<T>>
SAMEBITS_INLINE T atomic_add(T* target, detail::operand_of<T> value, atomic_options options = {}) {
  return detail::atomics::checked_fetch<detail::atomics::op::add>(target, value, options);
}

template <class T, class = detail::unless_cell<T>>
SAMEBITS_INLINE T atomic_sub(T* target, detail::operand_of<T> value, atomic_options options = {}) {
  return detail::atomics::checked_fetch<detail::atomics::op::add>(
      target, detail::atomics::checked_negation<T>(value), options);
}

template <class T>
SAMEBITS_INLINE T atomic_mul(T* target, detail::operand_of<T> value, atomic_options options = {}) {
  return detail::atomics::checked_fetch<detail::atomics::op::mul>(target, value, options);
}

// For min and max, -0 is below +0, and a NaN on either side leaves a NaN.
template <class T>
SAMEBITS_INLINE T atomic_min(T* target, detail::operand_of<T> value, atomic_options options = {}) {
  return detail::atomics::checked_fetch<detail::atomics::op::min>(target, value, options);
}

template <class T>
SAMEBITS_INLINE T atomic_max(T* target, detail::operand_of<T> value, atomic_options options = {}) {
  return detail::atomics::checked_fetch<detail::atomics::op::max>(target, value, options);
}

// Stores 0 if old >= limit, and otherwise old + 1.
template <class T>
SAMEBITS_INLINE T atomic_inc(T* target, detail::operand_of<T> limit, atomic_options options = {}) {
  return detail::atomics::checked_fetch<detail::atomics::op::inc>(target, limit, options);
}

// Stores `limit` if old is 0 or above it, and otherwise old - 1.
template <class T>
SAMEBITS_INLINE T atomic_dec(T* target, detail::operand_of<T> limit, atomic_options options = {}) {
  return detail::atomics::checked_fetch<detail::atomics::op::dec>(target, limit, options);
}

template <class T>
SAMEBITS_INLINE T atomic_and(T* target, detail::operand_of<T> value, atomic_options options = {}) {
  return detail::atomics::checked_fetch<detail::atomics::op::bit_and>(target, value, options);
}

template <class T>
SAMEBITS_INLINE T atomic_or(T* target, detail::operand_of<T> value, atomic_options options = {}) {
  return detail::atomics::checked_fetch<detail::atomics::op::bit_or>(target, value, options);
}

template <class T>
SAMEBITS_INLINE T atomic_xor(T* target, detail::operand_of<T> value, atomic_options options = {}) {
  return detail::atomics::checked_fetch<detail::atomics::op::bit_xor>(target, value, options);
}

// The forms below return nothing. When relaxed, they merge a warp's updates of one address and skip a min,
// max, AND or OR that would change nothing, which makes them far faster under contention.

template <class T, class = detail::unless_cell<T>>
SAMEBITS_INLINE void atomic_store_add(T* target, detail::operand_of<T> value, atomic_options options = {}) {
  detail::atomics::checked_send<detail::atomics::op::add>(target, value, options);
}

template <class T, class = detail::unless_cell<T>>
SAMEBITS_INLINE void atomic_store_sub(T* target, detail::operand_of<T> value, atomic_options options = {}) {
  detail::atomics::checked_send<detail::atomics::op::add>(target, detail::atomics::checked_negation<T>(value),
                                                          options);
}

template <class T>
SAMEBITS_INLINE void atomic_store_mul(T* target, detail::operand_of<T> value, atomic_options options = {}) {
  detail::atomics::checked_send<detail::atomics::op::mul>(target, value, options);
}

template <class T>
SAMEBITS_INLINE void atomic_store_min(T* target, detail::operand_of<T> value, atomic_options options = {}) {
  detail::atomics::checked_send<detail::atomics::op::min>(target, value, options);
}

template <class T>
SAMEBITS_INLINE void atomic_store_max(T* target, detail::operand_of<T> value, atomic_options options = {}) {
  detail::atomics::checked_send<detail::atomics::op::max>(target, value, options);
}

template <class T>
SAMEBITS_INLINE void atomic_store_and(T* target, detail::operand_of<T> value, atomic_options options = {}) {
  detail::atomics::checked_send<detail::atomics::op::bit_and>(target, value, options);
}

template <class T>
SAMEBITS_INLINE void atomic_store_or(T* target, detail::operand_of<T> value, atomic_options options = {}) {
  detail::atomics::checked_send<detail::atomics::op::bit_or>(target, value, options);
}

template <class T>
SAMEBITS_INLINE void atomic_store_xor(T* target, detail::operand_of<T> value, atomic_options options = {}) {
  detail::atomics::checked_send<detail::atomics::op::bit_xor>(target, value, options);
}

template <class T>
SAMEBITS_INLINE void atomic_store_inc(T* target, detail::operand_of<T> limit, atomic_options options = {}) {
  samebits::atomic_inc(target, limit, options);
}

template <class T>
SAMEBITS_INLINE void atomic_store_dec(T* target, detail::operand_of<T> limit, atomic_options options = {}) {
  samebits::atomic_dec(target, limit, options);
}

}  // namespace samebits

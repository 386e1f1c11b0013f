// Atomic operations in kernels: the relaxed instructions, with fences for the memory orders.
#pragma once

#include "samebits/detail/atomic_instructions.hpp"

namespace samebits::detail::atomics {

// Gives a relaxed read-modify-write its memory order.
template <class Relaxed>
__device__ __forceinline__ auto fenced(atomic_options options, Relaxed&& relaxed) {
  fence(order_for_store(options.order), options.scope);
  const auto old = relaxed();
  if (!is_relaxed(order_for_load(options.order))) fence(memory_order_acquire, options.scope);
  return old;
}

template <class T>
__device__ __forceinline__ T load(const T* target, atomic_options options) {
  const memory_order order = order_for_load(options.order);
  if (is_relaxed(order)) return relaxed_load(target);
  if (order == memory_order_seq_cst) fence(order, options.scope);
  return acquiring_load(target, options.scope);
}

// In shared memory it is an exchange, because compute-sanitizer's racecheck would report a plain store as a
// race.
template <class T>
__device__ __forceinline__ void store(T* target, T value, atomic_options options) {
  fence(order_for_store(options.order), options.scope);
  // nvcc 13.0 crashes if it is asked about a byte of a struct that may be in either memory.
  const auto word = reinterpret_cast<std::uintptr_t>(target) & ~std::uintptr_t{3};
  if (sizeof(T) == 1 ? __isShared(reinterpret_cast<const void*>(word)) : __isShared(target)) {
    relaxed_fetch<op::exch>(target, value, options.scope);
  } else {
    *reinterpret_cast<volatile bits_type<T>*>(target) = bits_of(value);
  }
}

template <class T>
__device__ __forceinline__ T compare_and_swap(T* target, T expected, T desired, atomic_options options) {
  return fenced(options, [&] { return relaxed_swap(target, expected, desired, options.scope); });
}

template <class T, class Function>
__device__ __forceinline__ T update(T* target, Function&& function, atomic_options options) {
  return fenced(options, [&] { return relaxed_update(target, function, options.scope); });
}

template <op Op, class T>
__device__ __forceinline__ T fetch(T* target, T operand, atomic_options options) {
  return fenced(options, [&] { return relaxed_fetch<Op>(target, operand, options.scope); });
}

}  // namespace samebits::detail::atomics

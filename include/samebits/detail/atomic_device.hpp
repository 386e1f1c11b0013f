// Atomic operations in kernels: the relaxed instructions, with libcu++ for the memory orders.
#pragma once

#include <cuda/atomic>

#include "samebits/detail/atomic_instructions.hpp"
#include "samebits/detail/memory_orders.hpp"

namespace samebits::detail::atomics {

__device__ __forceinline__ cuda::memory_order cuda_order(std::memory_order order) {
  if (order == std::memory_order_acquire) return cuda::memory_order_acquire;
  return order == std::memory_order_release ? cuda::memory_order_release : cuda::memory_order_seq_cst;
}

__device__ __forceinline__ void fence(std::memory_order order, thread_scope scope) {
  if (is_relaxed(order)) return;
  cuda::atomic_thread_fence(cuda_order(order), scope == thread_scope::block    ? cuda::thread_scope_block
                                               : scope == thread_scope::device ? cuda::thread_scope_device
                                                                               : cuda::thread_scope_system);
}

// Gives a relaxed read-modify-write its memory order.
template <class Relaxed>
__device__ __forceinline__ auto fenced(atomic_options options, Relaxed&& relaxed) {
  fence(order_for_store(options.order), options.scope);
  const auto old = relaxed();
  if (!is_relaxed(order_for_load(options.order))) fence(std::memory_order_acquire, options.scope);
  return old;
}

template <class T, class Use>
__device__ __forceinline__ auto with_atomic_ref(const T* target, thread_scope scope, Use&& use) {
  using bits = bits_type<T>;
  bits& place = *reinterpret_cast<bits*>(const_cast<T*>(target));
  if (scope == thread_scope::block) return use(cuda::atomic_ref<bits, cuda::thread_scope_block>(place));
  if (scope == thread_scope::device) return use(cuda::atomic_ref<bits, cuda::thread_scope_device>(place));
  return use(cuda::atomic_ref<bits, cuda::thread_scope_system>(place));
}

template <class T>
__device__ __forceinline__ T load(const T* target, atomic_options options) {
  const std::memory_order order = order_for_load(options.order);
  if (is_relaxed(order)) return relaxed_load(target);
  return from_bits<T>(
      with_atomic_ref(target, options.scope, [&](auto place) { return place.load(cuda_order(order)); }));
}

// A fence and a plain store, since libcu++ stores a byte with a retry loop. In shared memory it is an
// exchange, because compute-sanitizer's racecheck would report a plain store as a race.
template <class T>
__device__ __forceinline__ void store(T* target, T value, atomic_options options) {
  fence(order_for_store(options.order), options.scope);
  if (__isShared(target)) {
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

// Atomic operations between host threads, on std::atomic_ref.
#pragma once

#include "samebits/detail/atomic_operations.hpp"
#include "samebits/detail/memory_orders.hpp"

namespace samebits::detail::atomics {

template <class T>
SAMEBITS_INLINE std::atomic_ref<bits_type<T>> atomic_bits(const T* target) {
  return std::atomic_ref<bits_type<T>>(*reinterpret_cast<bits_type<T>*>(const_cast<T*>(target)));
}

template <class T>
SAMEBITS_INLINE T load(const T* target, atomic_options options) {
  return from_bits<T>(atomic_bits(target).load(order_for_load(options.order)));
}

template <class T>
SAMEBITS_INLINE void store(T* target, T value, atomic_options options) {
  atomic_bits(target).store(bits_of(value), order_for_store(options.order));
}

template <class T>
SAMEBITS_INLINE T compare_and_swap(T* target, T expected, T desired, atomic_options options) {
  auto seen = bits_of(expected);
  atomic_bits(target).compare_exchange_strong(seen, bits_of(desired), options.order);
  return from_bits<T>(seen);
}

template <class T, class Function>
SAMEBITS_INLINE T update(T* target, Function&& function, atomic_options options) {
  const auto place = atomic_bits(target);
  auto seen = place.load(std::memory_order_relaxed);
  while (!place.compare_exchange_weak(seen, bits_of(function(from_bits<T>(seen))), options.order)) {
  }
  return from_bits<T>(seen);
}

template <op Op, class T>
SAMEBITS_INLINE T fetch(T* target, T operand, atomic_options options) {
  if constexpr (Op == op::exch) {
    return from_bits<T>(atomic_bits(target).exchange(bits_of(operand), options.order));
  } else if constexpr (Op == op::add && is_integer<T>) {
    return from_bits<T>(atomic_bits(target).fetch_add(bits_of(operand), options.order));
  } else if constexpr (Op == op::bit_and) {
    return from_bits<T>(atomic_bits(target).fetch_and(bits_of(operand), options.order));
  } else if constexpr (Op == op::bit_or) {
    return from_bits<T>(atomic_bits(target).fetch_or(bits_of(operand), options.order));
  } else if constexpr (Op == op::bit_xor) {
    return from_bits<T>(atomic_bits(target).fetch_xor(bits_of(operand), options.order));
  } else {
    const auto apply = [operand](T old) { return applied<Op>(old, operand); };
    return update(target, apply, options);
  }
}

}  // namespace samebits::detail::atomics

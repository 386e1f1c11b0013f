// Atomic operations between host threads. They use the compiler's built-in functions, which std::atomic_ref
// is made of, because C++17 has no such class.
#pragma once

#include "samebits/detail/atomic_operations.hpp"
#include "samebits/detail/memory_orders.hpp"

namespace samebits::detail::atomics {

SAMEBITS_INLINE constexpr int built_in(memory_order order) { return static_cast<int>(order); }
static_assert(built_in(memory_order_relaxed) == __ATOMIC_RELAXED &&
              built_in(memory_order_seq_cst) == __ATOMIC_SEQ_CST);

template <class T>
SAMEBITS_INLINE bits_type<T>* bits_at(const T* target) {
  return reinterpret_cast<bits_type<T>*>(const_cast<T*>(target));
}

template <class T>
SAMEBITS_INLINE T load(const T* target, atomic_options options) {
  return from_bits<T>(__atomic_load_n(bits_at(target), built_in(order_for_load(options.order))));
}

template <class T>
SAMEBITS_INLINE void store(T* target, T value, atomic_options options) {
  __atomic_store_n(bits_at(target), bits_of(value), built_in(order_for_store(options.order)));
}

template <class T>
SAMEBITS_INLINE T compare_and_swap(T* target, T expected, T desired, atomic_options options) {
  auto seen = bits_of(expected);
  __atomic_compare_exchange_n(bits_at(target), &seen, bits_of(desired), false, built_in(options.order),
                              built_in(order_for_load(options.order)));
  return from_bits<T>(seen);
}

template <class T, class Function>
SAMEBITS_INLINE T update(T* target, Function&& function, atomic_options options) {
  for (T seen = load(target, {});;) {
    const T found = compare_and_swap(target, seen, function(seen), options);
    if (bits_of(found) == bits_of(seen)) return seen;
    seen = found;
  }
}

template <op Op, class T>
SAMEBITS_INLINE T fetch(T* target, T operand, atomic_options options) {
  [[maybe_unused]] const int order = built_in(options.order);
  if constexpr (Op == op::exch) {
    return from_bits<T>(__atomic_exchange_n(bits_at(target), bits_of(operand), order));
  } else if constexpr (is_float_vector<T>) {
    for (int i = 0; i < T::count; ++i)
      operand.parts[i] = fetch<Op>(target->parts + i, operand.parts[i], options);
    return operand;
  } else if constexpr (Op == op::add && is_integer<T>) {
    return from_bits<T>(__atomic_fetch_add(bits_at(target), bits_of(operand), order));
  } else if constexpr (Op == op::bit_and) {
    return from_bits<T>(__atomic_fetch_and(bits_at(target), bits_of(operand), order));
  } else if constexpr (Op == op::bit_or) {
    return from_bits<T>(__atomic_fetch_or(bits_at(target), bits_of(operand), order));
  } else if constexpr (Op == op::bit_xor) {
    return from_bits<T>(__atomic_fetch_xor(bits_at(target), bits_of(operand), order));
  } else {
    const auto apply = [operand](T old) { return applied<Op>(old, operand); };
    return update(target, apply, options);
  }
}

}  // namespace samebits::detail::atomics

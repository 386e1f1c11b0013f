// A GPU's relaxed atomic operations. These use CUDA's built-in functions, because cuda::atomic_ref hides the
// address space from the compiler and so never gets the faster shared-memory and no-result instructions.
#pragma once

#include "samebits/detail/atomic_operations.hpp"
#include "samebits/detail/atomic_ptx.hpp"

#define SAMEBITS_SCOPED(name, scope, ...)                       \
  ((scope) == thread_scope::device  ? name(__VA_ARGS__)         \
   : (scope) == thread_scope::block ? name##_block(__VA_ARGS__) \
                                    : name##_system(__VA_ARGS__))

namespace samebits::detail::atomics {

// `Word` is one of the types that the built-in function takes.
template <op Op, class Word, class T>
__device__ __forceinline__ T instruction(T* target, T value, thread_scope scope) {
  Word* const place = reinterpret_cast<Word*>(target);
  const auto operand = bit_cast<Word>(value);
  Word old;
  if constexpr (Op == op::add) old = SAMEBITS_SCOPED(atomicAdd, scope, place, operand);
  if constexpr (Op == op::min) old = SAMEBITS_SCOPED(atomicMin, scope, place, operand);
  if constexpr (Op == op::max) old = SAMEBITS_SCOPED(atomicMax, scope, place, operand);
  if constexpr (Op == op::inc) old = SAMEBITS_SCOPED(atomicInc, scope, place, operand);
  if constexpr (Op == op::dec) old = SAMEBITS_SCOPED(atomicDec, scope, place, operand);
  if constexpr (Op == op::exch) old = SAMEBITS_SCOPED(atomicExch, scope, place, operand);
  if constexpr (Op == op::bit_and) old = SAMEBITS_SCOPED(atomicAnd, scope, place, operand);
  if constexpr (Op == op::bit_or) old = SAMEBITS_SCOPED(atomicOr, scope, place, operand);
  if constexpr (Op == op::bit_xor) old = SAMEBITS_SCOPED(atomicXor, scope, place, operand);
  return bit_cast<T>(old);
}

template <class Word>
__device__ __forceinline__ Word swap_instruction(Word* place, Word expected, Word desired,
                                                 thread_scope scope) {
  return SAMEBITS_SCOPED(atomicCAS, scope, place, expected, desired);
}

// A volatile access is a relaxed one of system scope.
template <class T>
__device__ __forceinline__ T relaxed_load(const T* target) {
  return from_bits<T>(*reinterpret_cast<const volatile bits_type<T>*>(target));
}

// Where a value lies in the aligned word around it.
template <class T>
struct enclosing_word {
  using word = word_type<T>;
  word* place;
  unsigned shift;

  __device__ __forceinline__ explicit enclosing_word(T* target) {
    const auto offset =
        sizeof(T) < 4 ? static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(target) & 3) : 0;
    place = reinterpret_cast<word*>(reinterpret_cast<char*>(target) - offset);
    shift = 8 * offset;
  }

  __device__ __forceinline__ T value_in(word whole) const { return from_bits<T>(whole >> shift); }

  __device__ __forceinline__ word with(word whole, T value) const {
    const word mask = word{static_cast<bits_type<T>>(~0ULL)} << shift;
    return (whole & ~mask) | word{bits_of(value)} << shift;
  }
};

template <class T, class Function>
__device__ __forceinline__ T relaxed_update(T* target, Function&& function, thread_scope scope) {
  const enclosing_word<T> around(target);
  for (auto seen = relaxed_load(around.place);;) {
    const T old = around.value_in(seen);
    const auto found = swap_instruction(around.place, seen, around.with(seen, function(old)), scope);
    if (found == seen) return old;
    seen = found;
  }
}

template <class T>
__device__ __forceinline__ T relaxed_swap(T* target, T expected, T desired, thread_scope scope) {
  auto* const place = reinterpret_cast<bits_type<T>*>(target);
  if constexpr (sizeof(T) >= 4) {
    return from_bits<T>(swap_instruction(place, bits_of(expected), bits_of(desired), scope));
  } else if constexpr (sizeof(T) == 2) {
    return from_bits<T>(swap_16_bits(place, bits_of(expected), bits_of(desired), scope));
  } else {
    // A change to a neighbour is no reason to fail.
    const enclosing_word<T> around(target);
    auto seen = relaxed_load(around.place);
    while (bits_of(around.value_in(seen)) == bits_of(expected)) {
      const auto found = swap_instruction(around.place, seen, around.with(seen, desired), scope);
      if (found == seen) break;
      seen = found;
    }
    return around.value_in(seen);
  }
}

// Floats with the sign clear sort as signed integers; those with it set sort backwards as unsigned ones.
template <op Op, class T>
__device__ __forceinline__ T extreme_of_bits(T* target, T operand, thread_scope scope) {
  using bits = bits_type<T>;
  if (bits_of(operand) < top_bit<bits>) {
    return instruction<Op, signed_word_type<T>>(target, operand, scope);
  }
  constexpr op opposite = Op == op::max ? op::min : op::max;
  return instruction<opposite, bits>(target, operand, scope);
}

// Float min or max on a target just seen to hold a number. In that order only one sign of NaN wins, so a NaN
// is stored with that sign, and one of the other sign that arrived since the look is put back.
template <op Op, class T>
__device__ __forceinline__ T extreme_after_look(T* target, T operand, thread_scope scope) {
  constexpr float_format format = format_of<T>();
  constexpr uint64_t winning_sign = Op == op::min ? format.sign_bit() : 0;
  const T winning_nan = from_bits<T>(format.canonical_nan() | winning_sign);
  const T old = extreme_of_bits<Op>(target, is_nan(operand) ? winning_nan : operand, scope);
  if (is_nan(old) && (bits_of(old) & format.sign_bit()) != winning_sign) {
    extreme_of_bits<Op>(target, winning_nan, scope);
  }
  return old;
}

template <op Op, class T>
inline constexpr bool is_wide_float_extreme = (sizeof(T) >= 4) && is_extreme<Op>&& is_float<T>;

template <op Op, class Vector>
__device__ __forceinline__ Vector relaxed_fetch_parts(Vector* target, Vector operand, thread_scope scope);

template <op Op, class T>
__device__ __forceinline__ T relaxed_fetch(T* target, T operand, thread_scope scope) {
  using bits = bits_type<T>;
  constexpr bool wide = sizeof(T) >= 4;
  if constexpr (Op != op::exch && is_float_vector<T>) {
    return relaxed_fetch_parts<Op>(target, operand, scope);
  } else if constexpr (is_wide_float_extreme<Op, T>) {
    const T seen = relaxed_load(target);
    return is_nan(seen) ? seen : extreme_after_look<Op>(target, operand, scope);
  } else if constexpr (wide && is_extreme<Op>) {
    using word = std::conditional_t<std::is_signed_v<T>, signed_word_type<T>, bits>;
    return instruction<Op, word>(target, operand, scope);
  } else if constexpr (wide && Op == op::add && is_float<T>) {
    return instruction<Op, T>(target, operand, scope);
  } else if constexpr (is_counter<Op> ? sizeof(T) == 4 && !std::is_signed_v<T> : wide && Op != op::mul) {
    return instruction<Op, bits>(target, operand, scope);
  } else if constexpr (is_bitwise<Op>) {
    const enclosing_word<T> around(target);
    const unsigned padded = around.with(Op == op::bit_and ? ~0U : 0U, operand);
    return around.value_in(instruction<Op, unsigned>(around.place, padded, scope));
  } else if constexpr (Op == op::add && has_half_add<T>) {
    return add_halves<T>(target, operand, scope);
  } else {
    const auto apply = [operand](T old) { return applied<Op>(old, operand); };
    return relaxed_update(target, apply, scope);
  }
}

template <op Op, class Vector>
__device__ __forceinline__ Vector relaxed_fetch_parts(Vector* target, Vector operand, thread_scope scope) {
  using part = typename Vector::part;
  constexpr bool aligned = alignof(Vector) == sizeof(Vector);
  if constexpr (Op == op::add && aligned && sizeof(Vector) == 4 && has_half_add<part>) {
    return add_halves<part>(target, operand, scope);
  } else if constexpr (aligned && sizeof(Vector) == 4) {
    const auto apply = [operand](Vector old) { return applied<Op>(old, operand); };
    return relaxed_update(target, apply, scope);
  } else {
    if constexpr (Op == op::add && aligned && std::is_same_v<part, float> && has_vector_add) {
      if (__isGlobal(target)) return add_floats(target, operand, scope);
    }
    SAMEBITS_UNROLL
    for (int i = 0; i < Vector::count; ++i) {
      operand.parts[i] = relaxed_fetch<Op>(target->parts + i, operand.parts[i], scope);
    }
    return operand;
  }
}

}  // namespace samebits::detail::atomics

#undef SAMEBITS_SCOPED

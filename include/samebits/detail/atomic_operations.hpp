// What each atomic operation does to a value, apart from how it is made atomic.
#pragma once

#include "samebits/detail/intrinsics.hpp"
#include "samebits/detail/ordering.hpp"
#include "samebits/detail/scalar_traits.hpp"

namespace samebits::detail::atomics {

enum class op : std::uint8_t { add, mul, min, max, inc, dec, exch, bit_and, bit_or, bit_xor };

template <op Op>
inline constexpr bool is_extreme = Op == op::min || Op == op::max;
template <op Op>
inline constexpr bool is_bitwise = Op == op::bit_and || Op == op::bit_or || Op == op::bit_xor;
template <op Op>
inline constexpr bool is_counter = Op == op::inc || Op == op::dec;
// Most updates of these kinds leave the target as it is, so it pays to read the target first.
template <op Op>
inline constexpr bool settles = is_extreme<Op> || Op == op::bit_and || Op == op::bit_or;

template <class T>
SAMEBITS_INLINE T negated(T value) {
  if constexpr (is_float_vector<T>) {
    for (auto& part : value.parts) part = negated(part);
    return value;
  } else {
    return from_bits<T>(is_float<T> ? bits_of(value) ^ top_bit<bits_type<T>> : uint64_t{0} - bits_of(value));
  }
}

// The higher rank wins a min or a max. NaN outranks everything, and no float has rank zero.
template <op Op, class T>
SAMEBITS_INLINE bits_type<T> rank_of(T value) {
  using bits = bits_type<T>;
  if (is_nan(value)) return static_cast<bits>(~0ULL);
  bits ordered = bits_of(value);
  if constexpr (is_float<T>) ordered = ordered_from_float_bits(ordered);
  if constexpr (is_integer<T> && std::is_signed_v<T>) ordered ^= top_bit<bits>;
  return Op == op::max ? ordered : static_cast<bits>(~ordered);
}

template <op Op, class T>
SAMEBITS_INLINE T from_rank(bits_type<T> rank) {
  using bits = bits_type<T>;
  bits ordered = Op == op::max ? rank : static_cast<bits>(~rank);
  if constexpr (is_float<T>) ordered = float_bits_from_ordered(ordered);
  if constexpr (is_integer<T> && std::is_signed_v<T>) ordered ^= top_bit<bits>;
  return from_bits<T>(ordered);
}

template <op Op, class T>
SAMEBITS_INLINE T half_arithmetic(T a, T b) {
#ifdef __CUDA_ARCH__
  if constexpr (is_float16<T> || __CUDA_ARCH__ >= 800) {
    // a * 1 + b, or a * b - 0: before sm_90, that is all that bfloat16 has.
    constexpr std::uint16_t one = is_float16<T> ? 0x3c00 : 0x3f80;
    const std::uint16_t factor = Op == op::add ? one : b.bits;
    const std::uint16_t addend = Op == op::add ? b.bits : top_bit<std::uint16_t>;
    if constexpr (is_float16<T>) {
      a.bits = fma_float16(a.bits, factor, addend);
    } else {
      a.bits = fma_bfloat16(a.bits, factor, addend);
    }
    return a;
  } else {
    // A float has over twice the digits, so rounding through it is the same as rounding once.
    const float wide = Op == op::add ? ieee_add(a, b) : ieee_multiply(a, b);
    const uint32_t bits = bits_of(wide);
    return from_bits<T>(is_nan(wide) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
  }
#else
  // A double has over twice the digits, so rounding through it is the same as rounding once.
  const auto x = static_cast<double>(a);
  const auto y = static_cast<double>(b);
  return T(Op == op::add ? x + y : x * y);
#endif
}

// Unsigned and at least as wide as an int, so that every result wraps.
template <op Op, class T>
SAMEBITS_INLINE T integer_arithmetic(T old, T operand) {
  const word_type<T> a = bits_of(old);
  const word_type<T> b = bits_of(operand);
  if constexpr (Op == op::inc) {
    return old >= operand ? T{0} : from_bits<T>(a + 1);
  } else if constexpr (Op == op::dec) {
    return old == 0 || old > operand ? operand : from_bits<T>(a - 1);
  } else if constexpr (is_bitwise<Op>) {
    return from_bits<T>(Op == op::bit_and ? a & b : Op == op::bit_or ? a | b : a ^ b);
  } else {
    return from_bits<T>(Op == op::add ? a + b : a * b);
  }
}

// The value that the operation leaves in a target that held `old`.
template <op Op, class T>
SAMEBITS_INLINE T applied(T old, T operand) {
  if constexpr (Op == op::exch) {
    return operand;
  } else if constexpr (is_float_vector<T>) {
    for (int i = 0; i < T::count; ++i) old.parts[i] = applied<Op>(old.parts[i], operand.parts[i]);
    return old;
  } else if constexpr (is_extreme<Op>) {
    return rank_of<Op>(operand) > rank_of<Op>(old) ? operand : old;
  } else if constexpr (is_half<T>) {
    return half_arithmetic<Op>(old, operand);
  } else if constexpr (is_float<T>) {
    return Op == op::add ? old + operand : old * operand;
  } else {
    return integer_arithmetic<Op>(old, operand);
  }
}

}  // namespace samebits::detail::atomics

// Exact totals as signed 32-bit limbs: the total is the sum of limb[i] * 2^(32 i) units. Every limb keeps the
// whole int32 range, so a total has one spelling, and one that hovers about zero sends no borrow to the limbs
// above.
#pragma once

#include "samebits/detail/float_format.hpp"

namespace samebits::detail {

inline constexpr int limb_bits = 32;

// The scale that a type's values are added on. Full range leaves room for 2^40 terms of any size.
template <class T>
struct limb_scale;

template <>
struct limb_scale<float> {
  using bits = uint32_t;
  using mantissa = int32_t;
  static constexpr int full_range = 10;
  static constexpr int limbs_per_term = 2;
  static SAMEBITS_INLINE constexpr float_format format() { return float32_format(); }
};

template <>
struct limb_scale<double> {
  using bits = uint64_t;
  using mantissa = int64_t;
  static constexpr int full_range = 67;
  static constexpr int limbs_per_term = 3;
  static SAMEBITS_INLINE constexpr float_format format() { return float64_format(); }
};

// The range of limbs that a table keeps of each total.
struct limb_window {
  int first = 0;
  int count = 0;

  SAMEBITS_INLINE constexpr int end() const { return first + count; }
  SAMEBITS_INLINE constexpr bool holds(int limb) const { return limb >= first && limb < end(); }
};

// One value, ready to add: low + high * 2^32, in units of limb number `limb`.
template <class High>
struct term {
  int limb;
  uint32_t low;
  High high;
};

// The term for mantissa * 2^position. The mantissa is an int32_t or an int64_t.
template <class Mantissa>
SAMEBITS_INLINE constexpr term<Mantissa> make_term(Mantissa mantissa, int position) {
  const int shift = position & (limb_bits - 1);
  return {position >> 5, static_cast<uint32_t>(mantissa) << shift,
          static_cast<Mantissa>(int64_t{mantissa} >> (limb_bits - shift))};
}

template <class Mantissa>
SAMEBITS_INLINE constexpr term<Mantissa> make_term(const float_parts& parts) {
  const auto magnitude = static_cast<Mantissa>(parts.mantissa);
  return make_term<Mantissa>(parts.negative ? -magnitude : magnitude, parts.position);
}

// 1 if adding `digit`, taken as unsigned, moves a limb that held `old` past the top of the int32 range.
SAMEBITS_INLINE constexpr int carry_out(int32_t old, uint32_t digit) {
  const uint32_t biased = static_cast<uint32_t>(old) ^ 0x80000000U;
  return biased + digit < biased ? 1 : 0;
}

// What is left for the next limb after `amount`'s low 32 bits went into a limb that held `old`.
template <class Amount>
SAMEBITS_INLINE constexpr Amount left_over(Amount amount, int32_t old) {
  return static_cast<Amount>(int64_t{amount} >> limb_bits) + carry_out(old, static_cast<uint32_t>(amount));
}

// Adds a signed amount at a limb and passes the carries on. `fetch_add(limb, digit)` adds with wrap-around
// and returns the old limb; if it is atomic, any number of threads may deposit at once.
template <class Amount, class FetchAdd>
SAMEBITS_INLINE void deposit(int limb, Amount amount, FetchAdd&& fetch_add) {
  SAMEBITS_NO_UNROLL
  for (; amount != 0; ++limb) {
    const auto digit = static_cast<uint32_t>(amount);
    amount = left_over(amount, digit != 0 ? fetch_add(limb, digit) : 0);
  }
}

template <class High, class FetchAdd>
SAMEBITS_INLINE void deposit(const term<High>& value, FetchAdd&& fetch_add) {
  const int carry = value.low != 0 ? carry_out(fetch_add(value.limb, value.low), value.low) : 0;
  deposit(value.limb + 1, static_cast<High>(value.high + carry), fetch_add);
}

// One total's limbs, `stride` apart in memory. Limb numbers are absolute: `limbs` points at window.first.
template <class Limb>
struct basic_limb_span {
  Limb* limbs;
  int64_t stride;
  limb_window window;

  SAMEBITS_INLINE Limb& operator[](int limb) const { return limbs[(limb - window.first) * stride]; }

  // The fetch_add of limbs that one thread owns.
  SAMEBITS_INLINE int32_t operator()(int limb, uint32_t digit) const {
    const int32_t old = (*this)[limb];
    (*this)[limb] = static_cast<int32_t>(static_cast<uint32_t>(old) + digit);
    return old;
  }

  template <class Const, class = std::enable_if_t<std::is_same_v<Const, const Limb>>>
  SAMEBITS_INLINE operator basic_limb_span<Const>() const {
    return {limbs, stride, window};
  }
};

using limb_span = basic_limb_span<int32_t>;
using const_limb_span = basic_limb_span<const int32_t>;

// Adds one whole total to another.
template <class FetchAdd>
SAMEBITS_INLINE void deposit(const_limb_span from, FetchAdd&& fetch_add) {
  int64_t carry = 0;
  for (int limb = from.window.first; limb < from.window.end(); ++limb) {
    const int64_t amount = carry + from[limb];
    const auto digit = static_cast<uint32_t>(amount);
    carry = left_over(amount, digit != 0 ? fetch_add(limb, digit) : 0);
  }
  deposit(from.window.end(), carry, fetch_add);
}

}  // namespace samebits::detail

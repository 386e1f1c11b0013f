// The parts of <bit> and <algorithm> that device code cannot call.
#pragma once

#include "samebits/detail/wide_integer.hpp"

namespace samebits::detail {

// It runs no constructor or operator of either type, since a user's may be for the host alone.
template <class To, class From>
SAMEBITS_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  union unconstructed {
    SAMEBITS_INLINE unconstructed() {}
    To value;
  } to;
  ::memcpy(static_cast<void*>(&to), static_cast<const void*>(__builtin_addressof(from)), sizeof(To));
  return to.value;
}

template <class T>
SAMEBITS_INLINE constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
SAMEBITS_INLINE constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

template <class T>
SAMEBITS_INLINE constexpr T divide_up(T count, T step) {
  return (count + step - 1) / step;
}

template <class T>
SAMEBITS_INLINE constexpr T round_up(T count, T step) {
  return divide_up(count, step) * step;
}

// Gives 64 for zero.
SAMEBITS_INLINE int leading_zeros(uint64_t word) {
#ifdef __CUDA_ARCH__
  return __clzll(static_cast<long long>(word));
#else
  return word == 0 ? 64 : __builtin_clzll(word);
#endif
}

SAMEBITS_INLINE int leading_zeros(uint128_t word) {
  const auto high = static_cast<uint64_t>(word >> 64);
  return high != 0 ? leading_zeros(high) : 64 + leading_zeros(static_cast<uint64_t>(word));
}

SAMEBITS_INLINE int bit_width(uint64_t word) { return 64 - leading_zeros(word); }

// Gives -1 for zero.
SAMEBITS_INLINE int lowest_set_bit(uint64_t word) { return bit_width(word & (0 - word)) - 1; }

}  // namespace samebits::detail

// 128-bit integers for NVRTC, which has its own only behind a flag. They do just what rounding needs.
#pragma once

#include "samebits/detail/config.hpp"

namespace samebits::detail {

// Two's complement. A shift is by 0 to 127.
template <bool Signed>
struct two_words {
  uint64_t low = 0;
  uint64_t high = 0;

  two_words() = default;
  SAMEBITS_INLINE constexpr two_words(uint64_t low_word, uint64_t high_word)
      : low(low_word), high(high_word) {}
  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  SAMEBITS_INLINE constexpr two_words(Integer value) : low(static_cast<uint64_t>(value)) {
    if constexpr (std::is_signed_v<Integer>) high = value < 0 ? ~uint64_t{0} : 0;
  }
  SAMEBITS_INLINE constexpr explicit two_words(two_words<!Signed> other) : low(other.low), high(other.high) {}
  SAMEBITS_INLINE constexpr explicit operator uint64_t() const { return low; }

  friend SAMEBITS_INLINE bool operator==(two_words a, two_words b) {
    return a.low == b.low && a.high == b.high;
  }
  friend SAMEBITS_INLINE bool operator<(two_words a, two_words b) {
    constexpr uint64_t bias = Signed ? uint64_t{1} << 63 : 0;
    return a.high == b.high ? a.low < b.low : (a.high ^ bias) < (b.high ^ bias);
  }

  friend SAMEBITS_INLINE two_words operator+(two_words a, two_words b) {
    return {a.low + b.low, a.high + b.high + (a.low + b.low < a.low ? 1 : 0)};
  }
  friend SAMEBITS_INLINE two_words operator-(two_words a, two_words b) {
    return {a.low - b.low, a.high - b.high - (a.low < b.low ? 1 : 0)};
  }
  SAMEBITS_INLINE two_words& operator--() { return *this = *this - 1; }

  SAMEBITS_INLINE two_words operator<<(int shift) const {
    if (shift >= 64) return {0, low << (shift - 64)};
    return {low << shift, high << shift | low >> 1 >> (63 - shift)};
  }
  SAMEBITS_INLINE two_words operator>>(int shift) const {
    static_assert(!Signed);
    if (shift >= 64) return {high >> (shift - 64), 0};
    return {low >> shift | high << 1 << (63 - shift), high >> shift};
  }
};

#ifdef __CUDACC_RTC__
using int128_t = two_words<true>;
using uint128_t = two_words<false>;
#endif

}  // namespace samebits::detail

// The two 16-bit float types, for compilers that have neither.
#pragma once

#include "samebits/detail/intrinsics.hpp"
#include "samebits/detail/rounding.hpp"

#ifndef __CUDACC_RTC__
#include <limits>
#endif

#if defined(__CUDACC__) && !defined(__CUDACC_RTC__)
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

// Only their bits are used, so NVRTC needs no path to the headers that define them.
struct __half;
struct __nv_bfloat16;

namespace samebits {
namespace detail {

SAMEBITS_INLINE float widen_bfloat16(std::uint16_t bits) { return bit_cast<float>(uint32_t{bits} << 16); }

SAMEBITS_INLINE float widen_float16(std::uint16_t bits) {
#ifdef __CUDA_ARCH__
  return convert_float16(bits);
#else
  const uint32_t sign = (uint32_t{bits} & 0x8000U) << 16;
  const uint32_t magnitude = bits & 0x7fffU;
  if (magnitude >= 0x7c00U) return bit_cast<float>(sign | 0x7f800000U | magnitude << 13);
  if (magnitude >= 0x0400U) return bit_cast<float>(sign | ((magnitude << 13) + (112U << 23)));
  // Exact, and normal as a float32, so no floating-point mode matters.
  const auto subnormal = static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F;
  return bit_cast<float>(sign | bit_cast<uint32_t>(subnormal));
#endif
}

// Storage and conversion only: arithmetic and comparison go through float.
template <int FractionBits>
struct half_float {
  std::uint16_t bits;

  half_float() = default;
  // Rounds once, to nearest and ties to even.
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  SAMEBITS_HOST_DEVICE explicit half_float(Number value) : bits(static_cast<std::uint16_t>(nearest(value))) {}

  static SAMEBITS_INLINE constexpr float_format format() { return {FractionBits, 15 - FractionBits}; }
  static SAMEBITS_INLINE half_float from_bits(std::uint16_t pattern) { return bit_cast<half_float>(pattern); }

  SAMEBITS_INLINE operator float() const {
    return FractionBits == 10 ? widen_float16(bits) : widen_bfloat16(bits);
  }

 private:
  template <class Number>
  static SAMEBITS_INLINE uint64_t nearest(Number value) {
    if constexpr (std::is_integral_v<Number>) {
      return round_to(format(), leading_bits_of(int128_t{value}, 0));
    } else {
      using scale = limb_scale<Number>;
      return convert_float(bit_cast<typename scale::bits>(value), scale::format(), format());
    }
  }
};

}  // namespace detail

using float16 = detail::half_float<10>;
using bfloat16 = detail::half_float<7>;

namespace detail {

// Another library's 16-bit float, such as PyTorch's c10::Half, is known by what std::numeric_limits says of
// it. So its header is not needed here.
template <class T, int Digits, int MaxExponent, class = void>
inline constexpr bool has_half_limits = false;

#ifndef __CUDACC_RTC__
template <class T>
using limits_of_half =
    std::numeric_limits<std::enable_if_t<sizeof(std::enable_if_t<std::is_class_v<T>, T>) == 2, T>>;

template <class T, int Digits, int MaxExponent>
inline constexpr bool has_half_limits<
    T, Digits, MaxExponent,
    std::enable_if_t<limits_of_half<T>::digits == Digits && limits_of_half<T>::max_exponent == MaxExponent>> =
    true;
#endif

template <class T>
inline constexpr bool is_float16 =
    std::is_same_v<T, float16> || std::is_same_v<T, __half> || has_half_limits<T, 11, 16>;
template <class T>
inline constexpr bool is_bfloat16 =
    std::is_same_v<T, bfloat16> || std::is_same_v<T, __nv_bfloat16> || has_half_limits<T, 8, 128>;

}  // namespace detail
}  // namespace samebits

// Arithmetic that names its rounding, conversions, and operations on bits.
#pragma once

#include <xmmintrin.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>

namespace samebits::emulator {

// The compiler can neither fuse arithmetic across this, nor move it past a change of the rounding mode.
template <class Real>
Real pinned(Real number) {
  asm volatile("" : "+x"(number));
  return number;
}

template <unsigned Mode, class Operation, class... Reals>
auto rounded(Operation operation, Reals... operands) {
  // With the exception flags already set, the processor need not stop to raise them.
  constexpr unsigned usual = _MM_MASK_MASK | _MM_EXCEPT_MASK;
  if constexpr (Mode != _MM_ROUND_NEAREST) _mm_setcsr(usual | Mode);
  const auto result = pinned(operation(pinned(operands)...));
  if constexpr (Mode != _MM_ROUND_NEAREST) _mm_setcsr(usual);
  return result;
}

inline constexpr auto fused = [](auto a, auto b, auto c) { return std::fma(a, b, c); };
inline constexpr auto root = [](double number) { return std::sqrt(number); };
inline constexpr auto narrowed = [](double number) { return static_cast<float>(number); };

}  // namespace samebits::emulator

#define SAMEBITS_ROUNDED(function, mode, Real, operation) \
  inline Real function(Real a, Real b) { return samebits::emulator::rounded<mode>(std::operation{}, a, b); }

#define SAMEBITS_ARITHMETIC(suffix, mode)                                         \
  SAMEBITS_ROUNDED(__fadd_##suffix, mode, float, plus)                            \
  SAMEBITS_ROUNDED(__fsub_##suffix, mode, float, minus)                           \
  SAMEBITS_ROUNDED(__fmul_##suffix, mode, float, multiplies)                      \
  SAMEBITS_ROUNDED(__fdiv_##suffix, mode, float, divides)                         \
  SAMEBITS_ROUNDED(__dadd_##suffix, mode, double, plus)                           \
  SAMEBITS_ROUNDED(__dsub_##suffix, mode, double, minus)                          \
  SAMEBITS_ROUNDED(__dmul_##suffix, mode, double, multiplies)                     \
  SAMEBITS_ROUNDED(__ddiv_##suffix, mode, double, divides)                        \
  inline float __frcp_##suffix(float a) { return __fdiv_##suffix(1, a); }         \
  inline double __drcp_##suffix(double a) { return __ddiv_##suffix(1, a); }       \
  inline double __dsqrt_##suffix(double a) {                                      \
    return samebits::emulator::rounded<mode>(samebits::emulator::root, a);        \
  }                                                                               \
  inline float __fmaf_##suffix(float a, float b, float c) {                       \
    return samebits::emulator::rounded<mode>(samebits::emulator::fused, a, b, c); \
  }                                                                               \
  inline double __fma_##suffix(double a, double b, double c) {                    \
    return samebits::emulator::rounded<mode>(samebits::emulator::fused, a, b, c); \
  }                                                                               \
  inline float __double2float_##suffix(double a) {                                \
    return samebits::emulator::rounded<mode>(samebits::emulator::narrowed, a);    \
  }

SAMEBITS_ARITHMETIC(rn, _MM_ROUND_NEAREST)
SAMEBITS_ARITHMETIC(rd, _MM_ROUND_DOWN)
SAMEBITS_ARITHMETIC(ru, _MM_ROUND_UP)
SAMEBITS_ARITHMETIC(rz, _MM_ROUND_TOWARD_ZERO)

#undef SAMEBITS_ARITHMETIC
#undef SAMEBITS_ROUNDED

// A GPU saturates, and gives the least integer for NaN.
inline long long __double2ll_rz(double number) {
  using limits = std::numeric_limits<long long>;
  return number >= 0x1p63    ? limits::max()
         : number >= -0x1p63 ? static_cast<long long>(number)
                             : limits::min();
}
inline long long __float2ll_rz(float number) { return __double2ll_rz(number); }
inline long long __double2ll_rn(double number) { return __double2ll_rz(std::nearbyint(number)); }
inline long long __float2ll_rn(float number) { return __double2ll_rn(number); }

inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline float __int_as_float(int bits) { return std::bit_cast<float>(bits); }
inline unsigned __float_as_uint(float number) { return std::bit_cast<unsigned>(number); }
inline int __float_as_int(float number) { return std::bit_cast<int>(number); }
inline double __longlong_as_double(long long bits) { return std::bit_cast<double>(bits); }
inline long long __double_as_longlong(double number) { return std::bit_cast<long long>(number); }
inline int __double2hiint(double number) { return static_cast<int>(__double_as_longlong(number) >> 32); }
inline int __double2loint(double number) { return static_cast<int>(__double_as_longlong(number)); }
inline double __hiloint2double(unsigned high, unsigned low) {
  return std::bit_cast<double>(std::uint64_t{high} << 32 | low);
}

inline int __popc(unsigned word) { return std::popcount(word); }
inline int __popcll(unsigned long long word) { return std::popcount(word); }
inline int __clz(unsigned word) { return std::countl_zero(word); }
inline int __clzll(unsigned long long word) { return std::countl_zero(word); }
inline int __ffs(int word) { return __builtin_ffs(word); }
inline int __ffsll(long long word) { return __builtin_ffsll(word); }

inline unsigned __brev(unsigned word) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed = reversed << 1 | (word >> bit & 1);
  return reversed;
}

inline unsigned __umulhi(unsigned a, unsigned b) { return std::uint64_t{a} * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return (std::uint64_t{high} << 32 | low) << shift % 32 >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return static_cast<unsigned>((std::uint64_t{high} << 32 | low) >> shift % 32);
}

// Each four bits of the selector choose one of the eight bytes.
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const std::uint64_t bytes = std::uint64_t{high} << 32 | low;
  unsigned chosen = 0;
  for (int at = 0; at < 4; ++at) chosen |= (bytes >> 8 * (selector >> 4 * at & 7) & 0xff) << 8 * at;
  return chosen;
}

// What the kernels share. Loops with no tails, masks or shuffles are plain C++, which the compiler vectorises
// for the target that Highway has switched on. An -inl.hpp file is read once for each target, and has a guard
// like this one only if several files include it.
#if defined(SAMEBITS_SIMD_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SAMEBITS_SIMD_VECTORS_INL
#undef SAMEBITS_SIMD_VECTORS_INL
#else
#define SAMEBITS_SIMD_VECTORS_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

#include "cpu/runtime/memory.hpp"
#include "cpu/simd/kernels.hpp"

// For a lambda in an inner loop.
#define SAMEBITS_SIMD_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace samebits::detail::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using doubles = hn::ScalableTag<double>;
using words = hn::ScalableTag<uint64_t>;

// For exponents from -1074 to 1023.
constexpr double power_of_two(int exponent) {
  return std::bit_cast<double>(exponent >= -1022 ? static_cast<uint64_t>(exponent + 1023) << 52
                                                 : uint64_t{1} << (exponent + 1074));
}

// Adding this to a value of at most 2^(exponent + 50) rounds it to a multiple of 2^exponent, and raises the
// constant's bits by that multiple. What was rounded off is itself a float64.
HWY_INLINE double rounding_constant(int exponent) { return 1.5 * power_of_two(exponent + 52); }

// GCC would load the vector again for each use, and a load across two cache lines costs double each time.
template <class D>
HWY_INLINE hn::Vec<D> load_once(D d, const hn::TFromD<D>* from) {
  auto loaded = hn::LoadU(d, from);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  asm("" : "+v"(loaded.raw));
#endif
  return loaded;
}

HWY_INLINE hn::Vec<doubles> as_doubles(hn::Vec<doubles> values) { return values; }
HWY_INLINE hn::Vec<doubles> as_doubles(hn::Vec<hn::Rebind<float, doubles>> values) {
  return hn::PromoteTo(doubles{}, values);
}

template <class Real>
HWY_INLINE hn::Vec<doubles> load_doubles(const Real* from) {
  return as_doubles(hn::LoadU(hn::Rebind<Real, doubles>{}, from));
}

// SumOfLanes ends in a signed addition under GCC, which may not wrap.
HWY_INLINE uint64_t wrapping_sum(hn::Vec<words> lanes) {
  HWY_ALIGN uint64_t stored[HWY_LANES(uint64_t)];
  hn::Store(lanes, words{}, stored);
  return std::accumulate(std::begin(stored), std::end(stored), uint64_t{0});
}

template <int Bytes>
HWY_INLINE void fetch_after(const void* group) {
  for (int at = 0; at < Bytes; at += 64) prefetch(group, cpu_tuned.bytes_ahead + at);
}

// Calls visit(pointer, position) for each group of Step values. The last group is filled up with `filler`.
template <int Step, class T, class Visit>
HWY_INLINE void for_each_group(const T* values, int count, T filler, const Visit& visit) {
  int at = 0;
  for (; at + Step <= count; at += Step) visit(values + at, at);
  if (Step == 1 || at >= count) return;
  T last[Step];
  for (T& value : last) value = filler;
  std::memcpy(last, values + at, (count - at) * sizeof(T));
  visit(static_cast<const T*>(last), at);
}

// Appends the positions of the lanes that are not `settled`, as far as they lie below `count`.
template <class D>
HWY_INLINE int list_unsettled(D d, hn::Mask<D> settled, int first, int count, std::uint16_t* list,
                              int listed) {
  std::uint8_t bytes[8] = {};
  hn::StoreMaskBits(d, hn::Not(settled), bytes);
  for (uint32_t lanes = bytes[0] | bytes[1] << 8; lanes != 0; lanes &= lanes - 1) {
    const int position = first + std::countr_zero(lanes);
    if (position < count) list[listed++] = static_cast<std::uint16_t>(position);
  }
  return listed;
}

// Calls visit(pointer) with the elements' own type. Bool is left to the caller.
template <class Visit>
HWY_INLINE auto with_integers(const void* from, dtype type, const Visit& visit) {
  switch (type) {
    case dtype::int8:
      return visit(static_cast<const std::int8_t*>(from));
    case dtype::int16:
      return visit(static_cast<const std::int16_t*>(from));
    case dtype::int32:
      return visit(static_cast<const int32_t*>(from));
    case dtype::uint8:
      return visit(static_cast<const std::uint8_t*>(from));
    case dtype::uint16:
      return visit(static_cast<const std::uint16_t*>(from));
    case dtype::uint32:
      return visit(static_cast<const uint32_t*>(from));
    default:
      return visit(static_cast<const int64_t*>(from));
  }
}

// Calls visit(pointer) with float or double.
template <class Visit>
HWY_INLINE auto with_reals(const void* from, dtype type, const Visit& visit) {
  return type == dtype::float32 ? visit(static_cast<const float*>(from))
                                : visit(static_cast<const double*>(from));
}

// Calls visit(pointer) with the unsigned type of the elements' size.
template <class Visit>
HWY_INLINE auto with_words(const void* from, dtype type, const Visit& visit) {
  return with_word_of_size(size_of(type),
                           [&]<class Word>(Word) HWY_ATTR { return visit(static_cast<const Word*>(from)); });
}

// Any byte but 0 is true.
template <class To>
HWY_INLINE void widen_bools(const void* from, int count, To* HWY_RESTRICT to) {
  for (int at = 0; at < count; ++at) to[at] = static_cast<const std::uint8_t*>(from)[at] != 0 ? 1 : 0;
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// From the elements' own types to those that the other kernels take.
#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace samebits::detail::cpu::HWY_NAMESPACE {

template <class From, class To>
HWY_INLINE void convert_all(const From* from, int count, To* HWY_RESTRICT to) {
  for (int at = 0; at < count; ++at) to[at] = static_cast<To>(from[at]);
}

template <class To>
HWY_INLINE void widen_integers(const void* from, dtype type, int count, To* to) {
  if (type == dtype::boolean) return widen_bools(from, count, to);
  with_integers(from, type, [&](const auto* typed) HWY_ATTR { convert_all(typed, count, to); });
}

inline void widen_to_int64(const void* from, dtype type, int count, int64_t* to) {
  widen_integers(from, type, count, to);
}

// Highway's own conversion does not keep infinities and NaN on every target.
inline void widen_to_float(const void* from, dtype type, int count, float* HWY_RESTRICT to) {
  if (!is_float(type)) return widen_integers(from, type, count, to);
  const auto* const halves = static_cast<const std::uint16_t*>(from);
  if (type == dtype::bfloat16) {
    for (int at = 0; at < count; ++at) to[at] = std::bit_cast<float>(uint32_t{halves[at]} << 16);
    return;
  }
  for (int at = 0; at < count; ++at) {
    const int32_t magnitude = halves[at] & 0x7fff;
    const int32_t rebiased = (magnitude << 13) + ((magnitude >= 0x7c00 ? 224 : 112) << 23);
    const auto subnormal = std::bit_cast<int32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    const auto bits = static_cast<uint32_t>(magnitude < 0x0400 ? subnormal : rebiased);
    to[at] = std::bit_cast<float>(bits | (halves[at] & 0x8000U) << 16);
  }
}

inline void widen_to_double(const void* from, dtype type, int count, double* to) {
  if (type == dtype::uint64) return convert_all(static_cast<const uint64_t*>(from), count, to);
  if (!is_float(type)) return widen_integers(from, type, count, to);
  if (type == dtype::float64) return convert_all(static_cast<const double*>(from), count, to);
  float singles[batch_elements];
  if (type != dtype::float32) widen_to_float(from, type, count, singles);
  convert_all(type == dtype::float32 ? static_cast<const float*>(from) : singles, count, to);
}

inline void encode_words(const void* from, dtype type, int count, const fold_code& code,
                         uint64_t* HWY_RESTRICT to) {
  const fold_code own = code;
  if (type == dtype::boolean) {
    widen_bools(from, count, to);
    for (int at = 0; at < count; ++at) to[at] ^= own.flip_if_positive;
    return;
  }
  with_words(from, type, [&](const auto* bits) HWY_ATTR {
    for (int at = 0; at < count; ++at) to[at] = own.encode(bits[at]);
  });
}

template <class Real>
HWY_INLINE void add_pairs_of(const Real* a, const Real* b, int count, Real* to) {
  const hn::ScalableTag<Real> d;
  constexpr int lanes = hn::MaxLanes(d);
  using scale = limb_scale<Real>;
  const auto nan = bit_cast<Real>(static_cast<typename scale::bits>(scale::format().canonical_nan()));
  int at = 0;
  for (; at + lanes <= count; at += lanes) {
    const auto sum = hn::Add(hn::LoadU(d, a + at), hn::LoadU(d, b + at));
    hn::StoreU(hn::IfThenElse(hn::Eq(sum, sum), sum, hn::Set(d, nan)), d, to + at);
  }
  for (; at < count; ++at) {
    const Real sum = a[at] + b[at];
    to[at] = sum == sum ? sum : nan;
  }
}

inline void add_pairs(const void* a, const void* b, dtype type, int count, void* to) {
  with_reals(a, type, [&]<class Real>(const Real* typed) HWY_ATTR {
    add_pairs_of(typed, static_cast<const Real*>(b), count, static_cast<Real*>(to));
  });
}

template <class Real, class Bits = typename limb_scale<Real>::bits>
HWY_INLINE void limb_bits_of(const void* from, int count, uint64_t* HWY_RESTRICT to) {
  constexpr float_format format = limb_scale<Real>::format();
  for (int at = 0; at < count; ++at) {
    const uint64_t magnitude = static_cast<const Bits*>(from)[at] & (format.sign_bit() - 1);
    const uint64_t position = larger<uint64_t>(magnitude >> format.fraction_bits, 1) - 1;
    to[at] = static_cast<uint64_t>(magnitude - 1 < format.infinity() - 1) << (position / limb_bits);
  }
}

inline void limb_bits_of(const void* from, dtype type, int count, uint64_t* to) {
  type == dtype::float32 ? limb_bits_of<float>(from, count, to) : limb_bits_of<double>(from, count, to);
}

template <bool OrMinusZero>
bool has_nan(const void* from, dtype type, int64_t count) {
  const float_format format = format_of(type);
  return with_words(from, type, [&]<class Word>(const Word* bits) HWY_ATTR {
    const auto magnitude = static_cast<Word>(format.sign_bit() - 1);
    const auto fraction = static_cast<Word>(format.hidden_bit() - 1);
    Word any = 0;
    // The sum carries into the sign bit just when the magnitude is above infinity's. Taking 1 clears a sign
    // bit only if no other bit is set.
    for (int64_t at = 0; at < count; ++at)
      any |= static_cast<Word>(((bits[at] & magnitude) + fraction) |
                               (OrMinusZero ? bits[at] & ~(bits[at] - 1) : 0));
    return any > magnitude;
  });
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

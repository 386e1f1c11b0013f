// Reductions of a batch of values to one total.
#if defined(SAMEBITS_SIMD_LINES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SAMEBITS_SIMD_LINES_INL
#undef SAMEBITS_SIMD_LINES_INL
#else
#define SAMEBITS_SIMD_LINES_INL
#endif

#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace samebits::detail::cpu::HWY_NAMESPACE {

// Finite values are multiples of 2^bottom and less than 2^top in magnitude.
struct exponent_range {
  int top = 0;
  int bottom = 0;
  bool has_special = false;
};

// Follows the greatest magnitude, and the least that is not zero, by their bits.
template <class Real>
class range_finder {
 public:
  HWY_INLINE range_finder() : greatest_(hn::Zero(d_)), least_(hn::Set(d_, magnitude_mask)) {}

  HWY_INLINE void see(const Real* values) {
    const auto mask = hn::Set(d_, magnitude_mask);
    const auto bits = hn::BitCast(d_, hn::LoadU(hn::ScalableTag<Real>{}, values));
    const auto magnitude = hn::And(bits, mask);
    greatest_ = hn::Max(greatest_, magnitude);
    least_ = hn::Min(least_, hn::And(hn::Sub(magnitude, hn::Set(d_, 1)), mask));
  }

  HWY_INLINE exponent_range range() const {
    const auto greatest = static_cast<uint64_t>(hn::GetLane(hn::MaxOfLanes(d_, greatest_)));
    if (greatest == 0) return {};
    const auto least = static_cast<uint64_t>(hn::GetLane(hn::MinOfLanes(d_, least_))) + 1;
    return {last_place(greatest) + format.precision(), last_place(least), greatest >= format.infinity()};
  }

 private:
  using bits = typename limb_scale<Real>::mantissa;
  static constexpr float_format format = limb_scale<Real>::format();
  static constexpr auto magnitude_mask = static_cast<bits>(format.sign_bit() - 1);
  static constexpr hn::ScalableTag<bits> d_{};

  static HWY_INLINE int last_place(uint64_t magnitude) {
    return larger(static_cast<int>(magnitude >> format.fraction_bits), 1) - 1 + format.unit_exponent();
  }

  hn::Vec<hn::ScalableTag<bits>> greatest_;
  hn::Vec<hn::ScalableTag<bits>> least_;
};

// Adds up, as two integers, the bits of each value from 2^bottom to 2^(bottom + span).
class band_sum {
 public:
  static constexpr int span = 100;
  // Above this the rounding constants would overflow.
  static constexpr int highest_top = 860;

  explicit HWY_INLINE band_sum(int bottom)
      : high_rounder_(hn::Set(doubles{}, rounding_constant(bottom + span / 2))),
        low_rounder_(hn::Set(doubles{}, rounding_constant(bottom))),
        high_(hn::Zero(words{})),
        low_(hn::Zero(words{})),
        above_(hn::Zero(words{})),
        below_(hn::Zero(words{})),
        bottom_(bottom) {}

  // Returns what lies below the band.
  HWY_INLINE hn::Vec<doubles> add(hn::Vec<doubles> values) {
    const auto high = hn::Add(values, high_rounder_);
    const auto rest = hn::Sub(values, hn::Sub(high, high_rounder_));
    const auto low = hn::Add(rest, low_rounder_);
    high_ = hn::Add(high_, hn::BitCast(words{}, high));
    low_ = hn::Add(low_, hn::BitCast(words{}, low));
    added_ += HWY_LANES(double);
    const auto taken = hn::Sub(low, low_rounder_);
    above_ = hn::Or(above_, hn::Xor(hn::BitCast(words{}, high), hn::BitCast(words{}, high_rounder_)));
    below_ = hn::Or(below_, hn::Xor(hn::BitCast(words{}, rest), hn::BitCast(words{}, taken)));
    return hn::Sub(rest, taken);
  }

  // A value above the band changes the rounder's sign or exponent. One below it loses bits, other than -0's
  // sign.
  HWY_INLINE bool took_all() const {
    const auto lost = hn::Or(hn::ShiftRight<52>(above_), hn::ShiftLeft<1>(below_));
    return hn::AllTrue(words{}, hn::Eq(lost, hn::Zero(words{})));
  }

  HWY_INLINE void spill(line_sum& total, int unit_exponent) const {
    spill_half(low_, bottom_, unit_exponent, total);
    spill_half(high_, bottom_ + span / 2, unit_exponent, total);
  }

 private:
  HWY_INLINE void spill_half(hn::Vec<words> sums, int exponent, int unit_exponent, line_sum& total) const {
    const uint64_t constants = added_ * bit_cast<uint64_t>(rounding_constant(exponent));
    const auto units = static_cast<int64_t>(wrapping_sum(sums) - constants);
    total.add(make_term(units, exponent - unit_exponent));
  }

  hn::Vec<doubles> high_rounder_;
  hn::Vec<doubles> low_rounder_;
  hn::Vec<words> high_;
  hn::Vec<words> low_;
  hn::Vec<words> above_;
  hn::Vec<words> below_;
  uint64_t added_ = 0;
  int bottom_;
};

// A band costs about as much as adding this many values one by one.
inline constexpr int values_per_band = 4;

template <class Real>
HWY_NOINLINE void sum_one_by_one(const Real* values, int count, line_sum& total) {
  using scale = limb_scale<Real>;
  for (int at = 0; at < count; ++at) {
    const float_parts parts = take_apart(bit_cast<typename scale::bits>(values[at]), scale::format());
    total.flags |= parts.special;
    total.add(make_term<int64_t>(parts));
  }
}

template <class Real>
HWY_INLINE exponent_range range_of(const Real* values, int count) {
  range_finder<Real> finder;
  for_each_group<HWY_LANES(Real)>(values, count, Real{0},
                                  [&](const Real* group, int) HWY_ATTR { finder.see(group); });
  return finder.range();
}

// Copies the values with 0 for NaN and infinities, and returns the flags of those.
template <class Real>
HWY_INLINE uint32_t set_specials_apart(const Real* values, int count, Real* HWY_RESTRICT finite) {
  constexpr auto infinity = static_cast<Real>(HUGE_VAL);
  typename limb_scale<Real>::bits flags = 0;
  for (int at = 0; at < count; ++at) {
    const Real value = values[at];
    flags |= (value != value ? saw_nan : 0) | (value == infinity ? saw_plus_infinity : 0) |
             (value == -infinity ? saw_minus_infinity : 0);
    finite[at] = std::abs(value) < infinity ? value : 0;
  }
  return static_cast<uint32_t>(flags);
}

// For any values: band after band from the top, or one by one where floating point cannot help.
template <class Real>
HWY_NOINLINE void sum_in_bands(const Real* values, int count, exponent_range& range, line_sum& total) {
  using scale = limb_scale<Real>;
  HWY_ALIGN Real finite[batch_elements];
  if (range.has_special) {
    total.flags |= set_specials_apart(values, count, finite);
    values = finite;
    range = range_of(values, count);
  }
  const int bands = (range.top - range.bottom - 1) / band_sum::span + 1;
  if (range.top > band_sum::highest_top || count <= values_per_band * bands)
    return sum_one_by_one(values, count, total);
  constexpr int lanes = HWY_LANES(double);
  HWY_ALIGN double rest[batch_elements];
  for_each_group<lanes>(values, count, Real{0}, [&](const Real* group, int at) HWY_ATTR {
    hn::Store(load_doubles(group), doubles{}, rest + at);
  });
  for (int band = bands - 1; band >= 0; --band) {
    band_sum sum(range.bottom + band * band_sum::span);
    for (int at = 0; at < count; at += lanes)
      hn::Store(sum.add(hn::Load(doubles{}, rest + at)), doubles{}, rest + at);
    sum.spill(total, scale::format().unit_exponent());
  }
}

// Adds in float64, which is exact if the range of the values then proves to be narrow enough.
HWY_INLINE void sum_values(const float* values, int count, line_sum& total) {
  constexpr int lanes = HWY_LANES(double);
  range_finder<float> finder;
  hn::Vec<doubles> sums[4];
  for (auto& sum : sums) sum = hn::Zero(doubles{});
  for_each_group<4 * lanes>(values, count, 0.0F, [&](const float* group, int) HWY_ATTR {
    fetch_after<16 * lanes>(group);
    for (int at = 0; at < 4 * lanes; at += HWY_LANES(float)) finder.see(group + at);
    for (int part = 0; part < 4; ++part) sums[part] = hn::Add(sums[part], load_doubles(group + part * lanes));
  });
  exponent_range range = finder.range();
  if (range.has_special || range.top - range.bottom + bit_width(count - 1) > 53)
    return sum_in_bands(values, count, range, total);
  const auto sum = hn::SumOfLanes(doubles{}, hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])));
  const auto units = static_cast<int64_t>(hn::GetLane(sum) * power_of_two(-range.bottom));
  total.add(make_term(units, range.bottom - float32_format().unit_exponent()));
}

// Adds in the band that suited the last batch, and keeps the sum if this batch proves to lie in it too.
HWY_INLINE void sum_values(const double* values, int count, line_sum& total) {
  constexpr int lanes = HWY_LANES(double);
  constexpr int step = larger(2 * lanes, 8);
  constexpr int unit_exponent = float64_format().unit_exponent();
  band_sum sum(total.expected_bottom);
  for_each_group<step>(values, count, 0.0, [&](const double* group, int) HWY_ATTR {
    fetch_after<8 * step>(group);
    for (int at = 0; at < step; at += lanes) sum.add(load_doubles(group + at));
  });
  if (sum.took_all()) return sum.spill(total, unit_exponent);
  exponent_range range = range_of(values, count);
  sum_in_bands(values, count, range, total);
  // Values stray further below their usual size than above it.
  total.expected_bottom =
      std::clamp(range.top + 8, unit_exponent + band_sum::span, band_sum::highest_top) - band_sum::span;
}

HWY_INLINE void sum_integers(const uint64_t* values, bool is_unsigned, int count, line_sum& total) {
  const words d;
  constexpr int lanes = HWY_LANES(uint64_t);
  constexpr int step = larger(lanes, 8);
  // Flipping the sign bit adds 2^63, which makes every value unsigned.
  const uint64_t bias = is_unsigned ? 0 : top_bit<uint64_t>;
  auto wrapped = hn::Zero(d);
  auto high = hn::Zero(d);
  for_each_group<step>(values, count, bias, [&](const uint64_t* group, int) HWY_ATTR {
    fetch_after<8 * step>(group);
    for (int at = 0; at < step; at += lanes) {
      const auto biased = hn::Xor(hn::LoadU(d, group + at), hn::Set(d, bias));
      wrapped = hn::Add(wrapped, biased);
      high = hn::Add(high, hn::ShiftRight<32>(biased));
    }
  });
  const uint64_t high_sum = wrapping_sum(high);
  const uint64_t low_sum = wrapping_sum(wrapped) - (high_sum << 32);
  total.add(make_term(static_cast<int64_t>(low_sum), 0));
  total.add(make_term(static_cast<int64_t>(high_sum - count * (bias >> 32)), 32));
}

inline void sum_batch(const void* values, dtype type, int count, line_sum& total) {
  if (is_float(type) && count <= 3 * values_per_band) {
    return type == dtype::float32 ? sum_one_by_one(static_cast<const float*>(values), count, total)
                                  : sum_one_by_one(static_cast<const double*>(values), count, total);
  }
  if (type == dtype::float32) return sum_values(static_cast<const float*>(values), count, total);
  if (type == dtype::float64) return sum_values(static_cast<const double*>(values), count, total);
  sum_integers(static_cast<const uint64_t*>(values), type == dtype::uint64, count, total);
}

// Many totals at once, so that no step waits for the last.
template <fold How, class Word, class Encode>
HWY_INLINE Word fold_encoded(const Word* bits, int count, const Encode& encode) {
  constexpr int step = 128 / sizeof(Word);
  Word totals[step] = {};
  for_each_group<step>(bits, count, How == fold::bit_xor ? Word{0} : bits[0],
                       [&](const Word* group, int) SAMEBITS_SIMD_LAMBDA {
                         fetch_after<128>(group);
#pragma GCC unroll 1
                         for (int at = 0; at < step; ++at)
                           totals[at] = folded<Word>(How, totals[at], encode(group[at]));
                       });
  Word total = 0;
  for (const Word word : totals) total = folded(How, total, word);
  return total;
}

template <class Word>
HWY_INLINE Word fold_words(const Word* bits, int count, fold_code code, bool is_float) {
  const auto flipped = [&](Word word) { return static_cast<Word>(word ^ code.flip_if_positive); };
  if (is_float) return fold_encoded<fold::max>(bits, count, [&](Word word) { return code.encode(word); });
  if (code.how == fold::max) return fold_encoded<fold::max>(bits, count, flipped);
  if (code.how == fold::bit_or) return fold_encoded<fold::bit_or>(bits, count, flipped);
  return fold_encoded<fold::bit_xor>(bits, count, std::identity{});
}

inline uint64_t fold_batch(const void* values, dtype type, int count, const fold_code& code) {
  std::uint8_t bools[batch_elements];
  if (type == dtype::boolean) widen_bools(values, count, bools);
  return with_words(type == dtype::boolean ? bools : values, type,
                    [&](const auto* bits)
                        HWY_ATTR -> uint64_t { return fold_words(bits, count, code, is_float(type)); });
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

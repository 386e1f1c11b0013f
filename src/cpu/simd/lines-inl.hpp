// Reductions of a batch of values to one exact total.
#include "cpu/simd/enclosed_lines-inl.hpp"
#include "cpu/simd/integer_sums-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace samebits::detail::cpu::HWY_NAMESPACE {

// Finite values are multiples of 2^bottom and less than 2^top in magnitude.
struct exponent_range {
  int top = 0;
  int bottom = 0;
  bool has_special = false;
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
  const hn::ScalableTag<Real> d;
  magnitudes<Real> range;
  for_each_vector_of<2>(
      values, count, [&](int /*way*/, auto vector) SAMEBITS_SIMD_LAMBDA { range.see(vector); },
      [](int /*at*/) {});
  const Real top = hn::GetLane(hn::MaxOfLanes(d, range.top()));
  if (std::isinf(top)) return {0, 0, true};
  const Real bottom = smaller(top, hn::GetLane(hn::MinOfLanes(d, range.bottom())));
  const auto exponent_of = [](Real power) {
    return std::ilogb(larger(power, std::numeric_limits<Real>::min()));
  };
  return {exponent_of(top) + 1, exponent_of(bottom) - limb_scale<Real>::format().fraction_bits};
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

// For any values: band after band from the top, or one by one where floating point cannot help. Returns
// the top of their range.
template <class Real>
HWY_NOINLINE int sum_in_bands(const Real* values, int count, line_sum& total) {
  using scale = limb_scale<Real>;
  HWY_ALIGN Real finite[batch_elements];
  exponent_range range = range_of(values, count);
  if (range.has_special) {
    total.flags |= set_specials_apart(values, count, finite);
    values = finite;
    range = range_of(values, count);
  }
  const int bands = (range.top - range.bottom - 1) / band_sum::span + 1;
  if (range.top > band_sum::highest_top || count <= cpu_tuned.values_per_band * bands) {
    sum_one_by_one(values, count, total);
    return range.top;
  }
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
  return range.top;
}

// Adds in float64, and keeps that sum if its bound shows it to be exact.
HWY_INLINE void sum_values(const float* values, int count, line_sum& total) {
  auto sum = enclosed<one_double>::zero();
  add_run(values, count, sum);
  float_parts parts = take_apart(bit_cast<uint64_t>(hn::GetLane(sum.high)), float64_format());
  if (parts.special != 0 || hn::GetLane(sum.lost) != 0) {
    sum_in_bands(values, count, total);
  } else if (parts.mantissa != 0) {
    const int zeros = lowest_set_bit(parts.mantissa);
    parts.mantissa >>= zeros;
    parts.position += zeros + float64_format().unit_exponent() - float32_format().unit_exponent();
    total.add(make_term<int64_t>(parts));
  }
}

// Adds in the band that suited the last batch, and keeps the sum if this batch proves to lie in it too. A
// band is exact over 100 bits, where add_run is exact over 83.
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
  const int top = sum_in_bands(values, count, total);
  // Values stray further below their usual size than above it.
  total.expected_bottom =
      std::clamp(top + 8, unit_exponent + band_sum::span, band_sum::highest_top) - band_sum::span;
}

inline void sum_batch(const void* values, dtype type, int count, line_sum& total) {
  if (is_float(type)) {
    return with_reals(values, type, [&](const auto* reals) HWY_ATTR {
      count <= 3 * cpu_tuned.values_per_band ? sum_one_by_one(reals, count, total)
                                             : sum_values(reals, count, total);
    });
  }
  uint64_t wrapped = 0;
  uint64_t upper = 0;
  constexpr int run = 64;
  for (int at = 0; at < count; at += run) {
    const std::byte* const first = static_cast<const std::byte*>(values) + at * sizeof(uint64_t);
    fetch_after<run * sizeof(uint64_t)>(first);
    add_integer_lines({first, 0, 1, smaller(run, count - at)}, type, {&wrapped, &upper});
  }
  upper -= count * (bias_of(type) >> 32);
  total.add(make_term(static_cast<int64_t>(wrapped - (upper << 32)), 0));
  total.add(make_term(static_cast<int64_t>(upper), 32));
}

// It keeps many totals side by side, so that no step waits for the one before it.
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

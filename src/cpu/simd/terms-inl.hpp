// From values to the digits of a sum's window.
#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace samebits::detail::cpu::HWY_NAMESPACE {

// Values that the window cannot hold get a zero term, and their positions are listed.
template <int Digits>
class splitter {
 public:
  HWY_INLINE splitter(sum_window window, std::uint16_t* outliers)
      : limit_(hn::Set(d_, power_of_two(window.exponent + Digits * window.digit_bits))), outliers_(outliers) {
    for (int digit = 0; digit < Digits; ++digit)
      rounders_[digit] = hn::Set(d_, rounding_constant(window.exponent + digit * window.digit_bits));
  }

  template <class Real>
  HWY_INLINE void operator()(const Real* values, int first, int count, uint64_t* terms) {
    for_each_group<HWY_LANES(double)>(values + first, count, Real{0},
                                      [&](const Real* group, int at) SAMEBITS_SIMD_LAMBDA {
                                        split(load_doubles(group), first + at, terms + int64_t{at} * Digits);
                                      });
  }

  HWY_INLINE int outlier_count() const { return outlier_count_; }

 private:
  static constexpr doubles d_{};

  // The zeros that fill up a last vector fit every window.
  HWY_INLINE void split(hn::Vec<doubles> rest, int position, uint64_t* to) {
    const words as_words;
    auto fits = hn::Le(hn::Abs(rest), limit_);
    hn::Vec<words> parts[Digits];
    for (int digit = Digits - 1; digit >= 0; --digit) {
      const auto rounded = hn::Add(rest, rounders_[digit]);
      parts[digit] = hn::Sub(hn::BitCast(as_words, rounded), hn::BitCast(as_words, rounders_[digit]));
      const auto taken = hn::Sub(rounded, rounders_[digit]);
      if (digit == 0) fits = hn::And(fits, hn::Eq(taken, rest));
      rest = hn::Sub(rest, taken);
    }
    if (HWY_UNLIKELY(!hn::AllTrue(d_, fits))) {
      for (auto& part : parts) part = hn::IfThenElseZero(hn::RebindMask(as_words, fits), part);
      outlier_count_ = list_unsettled(d_, fits, position, batch_elements, outliers_, outlier_count_);
    }
    if constexpr (Digits == 1) hn::StoreU(parts[0], as_words, to);
    if constexpr (Digits == 2) hn::StoreInterleaved2(parts[0], parts[1], as_words, to);
    if constexpr (Digits == 4) hn::StoreInterleaved4(parts[0], parts[1], parts[2], parts[3], as_words, to);
  }

  hn::Vec<doubles> limit_;
  hn::Vec<doubles> rounders_[Digits];
  std::uint16_t* outliers_;
  int outlier_count_ = 0;
};

// Into two digits of 32 bits.
HWY_INLINE void split_integers(const uint64_t* values, bool is_unsigned, int count,
                               uint64_t* HWY_RESTRICT terms) {
  const uint64_t sign = is_unsigned ? 0 : uint64_t{1} << 31;
  for (int64_t at = 0; at < count; ++at) {
    terms[2 * at] = values[at] & UINT32_MAX;
    terms[2 * at + 1] = ((values[at] >> 32) ^ sign) - sign;
  }
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

// From enclosed sums to results. This is Ziv's rounding test (src/core/bounds/rounding_test.hpp) in vectors:
// a result is settled if both ends of its enclosure round to it.
#include "cpu/simd/enclosed_sums-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace samebits::detail::cpu::HWY_NAMESPACE {

using signed_words = hn::RebindToSigned<words>;

// For integers below 2^51 in magnitude, times 2^exponent, where `rounder` is that exponent's constant.
template <class V>
HWY_INLINE hn::Vec<doubles> scaled(V integers, hn::Vec<doubles> rounder) {
  return hn::Sub(
      hn::BitCast(doubles{}, hn::Add(hn::BitCast(words{}, integers), hn::BitCast(words{}, rounder))),
      rounder);
}

template <int Digits>
HWY_INLINE void enclose_digits(const uint64_t* entries, int count, sum_window window, enclosed_sums sums) {
  const doubles d;
  const int bits = Digits == 1 ? 32 : window.digit_bits;
  const auto low_rounder = hn::Set(d, rounding_constant(window.exponent));
  const auto high_rounder = hn::Set(d, rounding_constant(window.exponent + bits));
  const auto low_mask = hn::Set(words{}, (uint64_t{1} << bits) - 1);
  for_each_group<Digits * double_lanes>(
      entries, Digits * count, uint64_t{0}, [&](const uint64_t* group, int at) SAMEBITS_SIMD_LAMBDA {
        auto first = hn::LoadU(words{}, group);
        auto second = hn::Zero(words{});
        if constexpr (Digits == 2) hn::LoadInterleaved2(words{}, group, first, second);
        const auto carry = hn::ShiftRightSame(hn::BitCast(signed_words{}, first), bits);
        const auto upper = hn::Add(second, hn::BitCast(words{}, carry));
        const auto beyond = hn::ShiftRight<52>(hn::Add(upper, hn::Set(words{}, uint64_t{1} << 51)));
        const auto fits = hn::RebindMask(d, hn::Eq(beyond, hn::Zero(words{})));
        enclosed<doubles> total{hn::IfThenElseZero(fits, scaled(upper, high_rounder)), hn::Zero(d),
                                hn::IfThenZeroElse(fits, hn::Set(d, HUGE_VAL))};
        add_to_offset(scaled(hn::And(first, low_mask), low_rounder), total.high, total.low);
        total.store(sums + at / Digits);
      });
}

inline void enclose_entries(const uint64_t* entries, int count, sum_window window, enclosed_sums sums) {
  window.digits == 1 ? enclose_digits<1>(entries, count, window, sums)
                     : enclose_digits<2>(entries, count, window, sums);
}

// dividend - quotient * divisor, which is exact for a whole divisor and the rounded quotient.
HWY_INLINE hn::Vec<doubles> remainder_of(hn::Vec<doubles> dividend, hn::Vec<doubles> quotient,
                                         hn::Vec<doubles> divisor) {
  return less_product(doubles{}, dividend, quotient, divisor);
}

HWY_INLINE hn::Mask<doubles> is_zero(hn::Vec<doubles> values) { return hn::Eq(values, hn::Zero(doubles{})); }

// Of `nearest` and its neighbour on the side of `rest`, the one that is odd, unless the rest is 0. That
// rounds to a narrower type as anything between the two does.
HWY_INLINE hn::Vec<doubles> rounded_to_odd(hn::Vec<doubles> nearest, hn::Vec<doubles> rest) {
  const auto toward_zero = hn::ShiftRight<63>(hn::BitCast(words{}, hn::Xor(nearest, rest)));
  const auto odd = hn::Or(hn::Sub(hn::BitCast(words{}, nearest), toward_zero), hn::Set(words{}, 1));
  return hn::IfThenElse(is_zero(rest), nearest, hn::BitCast(doubles{}, odd));
}

// Afterwards, low is at most half of high's last place.
HWY_INLINE void normalise(enclosed<doubles>& total) { total.low = two_sum(total.high, total.low); }

HWY_INLINE void divide(enclosed<doubles>& total, hn::Vec<doubles> divisor) {
  const doubles d;
  const auto quotient = hn::Div(total.high, divisor);
  total.add_to_low(remainder_of(total.high, quotient, divisor));
  const auto rest = hn::Div(total.low, divisor);
  const auto lost = hn::Add(total.lost, hn::Abs(remainder_of(total.low, rest, divisor)));
  // A power of two from 1 / divisor up.
  const auto exponent = hn::BitCast(words{}, hn::And(divisor, hn::Set(d, HUGE_VAL)));
  const auto inverse = hn::BitCast(d, hn::Sub(hn::Set(words{}, uint64_t{2046} << 52), exponent));
  total = {quotient, rest,
           hn::IfThenZeroElse(is_zero(lost), hn::Mul(hn::Max(lost, hn::Set(d, 0x1p-960)), inverse))};
}

using floats = hn::Rebind<float, doubles>;

HWY_INLINE hn::Vec<floats> to_floats(hn::Vec<doubles> values) {
#if HWY_TARGET >= HWY_EMU128
  // Highway's own conversion stops at the largest float here.
  HWY_ALIGN double wide[double_lanes];
  HWY_ALIGN float narrow[double_lanes];
  hn::Store(values, doubles{}, wide);
  std::copy_n(wide, double_lanes, narrow);
  return hn::Load(floats{}, narrow);
#else
  return hn::DemoteTo(floats{}, values);
#endif
}

// Rounds float64 to a narrower type's precision, and stores it.
template <dtype Type>
struct narrowing {
  using stored = std::conditional_t<Type == dtype::float32, float, std::uint16_t>;

  static HWY_INLINE hn::Vec<floats> round(hn::Vec<doubles> values) {
    if constexpr (Type == dtype::float32) return to_floats(values);
    const doubles d;
    constexpr float_format format = Type == dtype::float16 ? float16_format() : bfloat16_format();
    const auto least_normal = hn::Set(d, power_of_two(format.unit_exponent() + format.fraction_bits));
    const auto power =
        hn::Min(hn::Max(hn::And(values, hn::Set(d, HUGE_VAL)), least_normal), hn::Set(d, 0x1p200));
    const auto rounder = hn::Mul(power, hn::Set(d, rounding_constant(-format.fraction_bits)));
    return to_floats(hn::CopySign(hn::Sub(hn::Add(values, rounder), rounder), values));
  }

  static HWY_INLINE void store(hn::Vec<doubles> values, stored* to) {
    if constexpr (Type == dtype::float32) {
      hn::StoreU(round(values), floats{}, to);
    } else {
      HWY_ALIGN float rounded[double_lanes];
      hn::Store(round(values), floats{}, rounded);
      for (int at = 0; at < double_lanes; ++at) {
        const auto bits = std::bit_cast<uint32_t>(rounded[at]);
        const uint32_t rebiased = std::bit_cast<uint32_t>(std::abs(rounded[at]) * 0x1p-112F) >> 13;
        const uint32_t half =
            rounded[at] != rounded[at] ? 0x7e00 : (bits >> 16 & 0x8000) | smaller(rebiased, 0x7c00U);
        to[at] = static_cast<stored>(Type == dtype::float16 ? half : bits >> 16);
      }
    }
  }
};

template <>
struct narrowing<dtype::float64> {
  using stored = double;
  static HWY_INLINE void store(hn::Vec<doubles> values, double* to) { hn::StoreU(values, doubles{}, to); }
};

// Gives a float64 that rounds to each result, and whether that is settled.
template <dtype Type>
HWY_INLINE hn::Vec<doubles> settle(enclosed<doubles> total, hn::Mask<doubles>& settled) {
  const doubles d;
  normalise(total);
  const auto twice_lost = hn::Add(total.lost, total.lost);
  settled = is_zero(total.lost);
  if constexpr (Type == dtype::float64) {
    // The margin covers the rounding of low + margin too.
    const auto margin = hn::MulAdd(hn::Abs(total.low), hn::Set(d, 0x1p-50), hn::Add(twice_lost, twice_lost));
    settled = hn::Or(settled, hn::Eq(hn::Add(total.high, hn::Sub(total.low, margin)),
                                     hn::Add(total.high, hn::Add(total.low, margin))));
    return total.high;
  } else {
    const auto margin = hn::MulAdd(hn::Abs(total.high), hn::Set(d, 0x1p-50), hn::Add(twice_lost, twice_lost));
    const auto rounded_bits = [&](hn::Vec<doubles> end) SAMEBITS_SIMD_LAMBDA {
      return hn::BitCast(words{}, hn::PromoteTo(d, narrowing<Type>::round(end)));
    };
    const auto ends_agree =
        hn::Eq(rounded_bits(hn::Sub(total.high, margin)), rounded_bits(hn::Add(total.high, margin)));
    const auto side_is_known = hn::Lt(twice_lost, hn::Abs(total.low));
    settled = hn::Or(hn::Or(settled, side_is_known), hn::RebindMask(d, ends_agree));
    return rounded_to_odd(total.high, total.low);
  }
}

template <dtype Type, bool Divides>
class rounder {
 public:
  using stored = typename narrowing<Type>::stored;

  HWY_INLINE rounder(int count, std::uint16_t* open) : count_(count), open_(open) {}

  HWY_INLINE void round(enclosed<doubles> total, hn::Vec<doubles> divisor, int bin, stored* to) {
    const doubles d;
    const auto special = hn::IfThenElse(hn::Eq(total.high, total.high), total.high,
                                        hn::Set(d, std::bit_cast<double>(float64_format().canonical_nan())));
    const auto is_finite = hn::Lt(hn::Abs(total.high), hn::Set(d, HUGE_VAL));
    // If no sum has lost anything, one float64 operation gives the result, or a number that rounds to it.
    constexpr bool takes_low = Type == dtype::float64 && !Divides;
    const auto is_exact = is_zero(takes_low ? total.lost : hn::Or(total.lost, total.low));
    auto result = hn::Add(total.high, takes_low ? total.low : hn::Zero(d));
    if (hn::AllFalse(d, hn::AndNot(is_exact, is_finite))) {
      if constexpr (Divides) {
        const auto quotient = hn::Div(result, divisor);
        result = Type == dtype::float64 ? quotient
                                        : rounded_to_odd(quotient, remainder_of(result, quotient, divisor));
      }
    } else {
      total.high = hn::Add(total.high, hn::Zero(d));
      if constexpr (Divides) {
        normalise(total);
        divide(total, divisor);
      }
      auto settled = is_exact;
      result = settle<Type>(total, settled);
      settled = hn::Or(settled, hn::Not(is_finite));
      if (!hn::AllTrue(d, settled)) listed_ = list_unsettled(d, settled, bin, count_, open_, listed_);
    }
    narrowing<Type>::store(hn::IfThenElse(is_finite, result, special), to);
  }

  HWY_INLINE int listed() const { return listed_; }

 private:
  int count_;
  int listed_ = 0;
  std::uint16_t* open_;
};

template <dtype Type, bool Divides>
HWY_NOINLINE int round_all_to(enclosed_sums sums, bin_counts counts, int count, void* results,
                              std::uint16_t* open) {
  const doubles d;
  rounder<Type, Divides> each(count, open);
  using stored = typename narrowing<Type>::stored;
  auto divisor = hn::Set(d, static_cast<double>(counts.all));
  stored last[double_lanes];
  const int whole = count / double_lanes * double_lanes;
  for (int at = 0; at < count; at += double_lanes) {
    if (Divides && counts.each != nullptr) {
      const auto own = scaled(hn::LoadU(words{}, counts.each + at), hn::Set(d, rounding_constant(0)));
      divisor = hn::Max(own, hn::Set(d, 1.0));
    }
    each.round(enclosed<doubles>::load(sums + at), divisor, at,
               at < whole ? static_cast<stored*>(results) + at : last);
  }
  std::copy_n(last, count - whole, static_cast<stored*>(results) + whole);
  return each.listed();
}

inline int round_enclosed(enclosed_sums sums, const bin_counts* divisors, int count, dtype type,
                          void* results, std::uint16_t* open) {
  const auto round = [&]<dtype Type>() HWY_ATTR {
    return divisors != nullptr ? round_all_to<Type, true>(sums, *divisors, count, results, open)
                               : round_all_to<Type, false>(sums, {}, count, results, open);
  };
  if (type == dtype::float64) return round.template operator()<dtype::float64>();
  if (type == dtype::float32) return round.template operator()<dtype::float32>();
  return type == dtype::float16 ? round.template operator()<dtype::float16>()
                                : round.template operator()<dtype::bfloat16>();
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

// A sum of products that one thread owns, rounded once. It is first added in float64, with a bound on what
// that lost, and again in limbs only if the bound leaves its rounding open.
#pragma once

#include <cmath>

#include "core/bounds/rounding_test.hpp"
#include "core/bounds/two_sum.hpp"
#include "core/finish/long_number.hpp"

namespace samebits::detail {

// The type that a float type's weights and coordinates are computed in.
template <class Stored>
using weight_of = std::conditional_t<sizeof(Stored) == 8, double, float>;

// `slack_` adds up what the additions lost; docs/numerics.md has the proof. The sums are short, so rounding
// them as a `ball`, which must first be normalised, was measured to lengthen the kernels by up to 8%.
template <class Stored>
class bounded_product_sum {
 public:
  SAMEBITS_INLINE void add(double weight, double value) {
    const double product = rounded_product(weight, value);
    const double dropped = two_sum(high_, product);
    if constexpr (sizeof(Stored) < 8) {
      slack_ += std::fabs(dropped);
    } else {
      slack_ += std::fabs(two_sum(low_, dropped));
      slack_ += std::fabs(two_sum(low_, std::fma(weight, value, -product)));
      // Near the subnormals, what a product drops is itself rounded.
      if (std::fabs(product) < 0x1p-960 && value != 0) slack_ += 0x1p-1070;
    }
  }

  SAMEBITS_INLINE bool try_round(Stored& result) const {
    if constexpr (sizeof(Stored) < 8) {
      // These products cannot overflow, so infinities and NaN have taken care of themselves.
      result = nearest_float<Stored>(high_);
      if (!(slack_ > 0)) return true;
      const double reach = reach_around(high_);
      return round_alike<Stored>(high_ - reach, high_ + reach);
    } else {
      result = high_ + low_;
      if (slack_ == 0) return std::isfinite(result);
      const double reach = reach_around(low_);
      return std::isfinite(result) && high_ + (low_ - reach) == high_ + (low_ + reach);
    }
  }

 private:
  // The margins cover the roundings in the slack itself, and in applying this to `middle`.
  SAMEBITS_INLINE double reach_around(double middle) const {
    return 2 * slack_ + 0x1p-51 * std::fabs(middle);
  }

  double high_ = 0;
  double low_ = 0;
  double slack_ = 0;
};

class exact_product_sum {
 public:
  SAMEBITS_INLINE void add(double weight, double value) {
    const product_element element{take_apart(bit_cast<uint64_t>(value), float64_format()),
                                  take_apart(bit_cast<uint64_t>(weight), float64_format())};
    flags_ |= special_product(element.value, element.factor);
    deposit_product(element, 2 * float64_format().unit_exponent() - long_product::unit, total_);
  }

  template <class Stored>
  SAMEBITS_INLINE Stored rounded() const {
    const float_format format = format_of(dtype_of<Stored>);
    return float_of_bits<Stored>(flags_ != 0 ? special_result(flags_, format)
                                             : round_to(format, total_.leading()));
  }

 private:
  long_product total_;
  uint32_t flags_ = 0;
};

}  // namespace samebits::detail

// Ball arithmetic: a double-double midpoint, known to about 100 bits, and a radius that bounds its error. It
// needs no directed rounding, so it serves the CPU too.
#pragma once

#include <cmath>

#include "core/bounds/rounding_test.hpp"
#include "core/bounds/two_sum.hpp"

namespace samebits::detail {

SAMEBITS_INLINE bool is_finite(double number) { return fabs(number) < HUGE_VAL; }

// More than 2^60 underflows can lose.
inline constexpr double underflow_bound = 0x1p-1000;

// Within `radius` of high + low, and `low` is at most half the last place of `high`. If any part is not
// finite, nothing is known, but a sum's `high` is then still what floating point makes of its terms.
struct ball {
  double high = 0;
  double low = 0;
  double radius = 0;

  SAMEBITS_INLINE bool is_zero() const { return high == 0 && radius == 0; }
  // How far the number may be from `high`.
  SAMEBITS_INLINE double reach() const { return fabs(low) + radius; }
  SAMEBITS_INLINE bool is_far_from_zero() const { return radius < 0x1p-10 * fabs(high); }
};

// The radius grows by more than computing it can have lost.
SAMEBITS_INLINE ball make_ball(double high, double low, double radius) {
  if (is_finite(high)) low = two_sum(high, low);
  return {high, low, radius * (1 + 0x1p-48)};
}

SAMEBITS_INLINE ball operator-(const ball& a) { return {-a.high, -a.low, a.radius}; }

SAMEBITS_INLINE ball operator+(ball a, const ball& b) {
  const double carried = two_sum(a.high, b.high);
  double lost = fabs(two_sum(a.low, b.low));
  lost += fabs(two_sum(a.low, carried));
  return make_ball(a.high, a.low, a.radius + b.radius + lost);
}

SAMEBITS_INLINE ball operator*(const ball& a, const ball& b) {
  const double high = rounded_product(a.high, b.high);
  const double low = fma(a.high, b.high, -high) + (a.high * b.low + a.low * b.high);
  const double radius = fabs(a.high) * b.radius + fabs(b.high) * a.radius + a.radius * b.radius;
  return make_ball(high, low, radius + 0x1p-100 * fabs(high) + underflow_bound);
}

// guess + rest / d, where d lies within a small fraction `doubt` of `divisor`.
SAMEBITS_INLINE ball corrected(double guess, const ball& rest, double divisor, double doubt) {
  const double low = rest.high / divisor;
  return make_ball(guess, low,
                   2 * (rest.reach() / fabs(divisor) + fabs(low) * (doubt + 0x1p-52)) + underflow_bound);
}

SAMEBITS_INLINE ball operator/(const ball& a, const ball& b) {
  if (!b.is_far_from_zero()) return {0, 0, HUGE_VAL};
  const double guess = a.high / b.high;
  return corrected(guess, a + ball{-guess} * b, b.high, b.reach() / fabs(b.high));
}

// By a whole number from 1 up.
SAMEBITS_INLINE ball divided(const ball& a, double count) {
  const double reciprocal = 1 / count;
  const double guess = rounded_product(a.high, reciprocal);
  const double low = (fma(-guess, count, a.high) + a.low) * reciprocal;
  return make_ball(guess, low, a.radius * reciprocal + 0x1p-100 * fabs(guess) + underflow_bound);
}

// count * squares - sum^2. All that is rounded or left out here lies below the last places of those two.
SAMEBITS_INLINE ball spread_of(double count, const ball& sum, const ball& squares) {
  const double scaled = rounded_product(count, squares.high);
  const double square = rounded_product(sum.high, sum.high);
  double high = scaled;
  const double low = two_sum(high, -square) +
                     (fma(count, squares.high, -scaled) - fma(sum.high, sum.high, -square)) +
                     (count * squares.low - 2 * sum.high * sum.low);
  const double radius = count * squares.radius + (2 * fabs(sum.high) + sum.radius) * sum.radius;
  return make_ball(high, low, radius + 0x1p-100 * (fabs(scaled) + square) + underflow_bound);
}

SAMEBITS_INLINE ball square_root(const ball& a) {
  if (!a.is_far_from_zero() || a.high < 0x1p-900) return {0, 0, HUGE_VAL};
  const double guess = sqrt(a.high);
  const ball rest = a + ball{-guess} * ball{guess};
  return corrected(guess, rest, 2 * guess, (fabs(rest.high) + rest.reach()) / a.high);
}

// Whether every number of the ball has the same `bits` in a float type.
SAMEBITS_INLINE bool try_round(const ball& a, dtype type, uint64_t& bits) {
  if (!is_finite(a.high + a.reach())) return false;
  // Each margin covers the rounding of the end that it goes into. The added zeros turn -0 into +0.
  double lower = a.high + 0.0;
  double upper = lower;
  if (type == dtype::float64 && a.radius != 0) {
    const double margin = 2 * a.radius + 0x1p-51 * fabs(a.low);
    lower += a.low - margin;
    upper += a.low + margin;
  } else if (type != dtype::float64 && a.reach() != 0) {
    const double margin = 2 * a.reach() + 0x1p-51 * fabs(a.high);
    lower -= margin;
    upper += margin;
  }
  return round_alike(lower, upper, type, bits);
}

}  // namespace samebits::detail

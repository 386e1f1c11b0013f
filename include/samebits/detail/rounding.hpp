// The one rounding: from an exact total, or a total divided by a count, to the nearest float, ties to even.
#pragma once

#include "samebits/detail/limbs.hpp"

namespace samebits::detail {

// As much of a total as any rounding needs: (-1)^negative * (magnitude + f) * 2^exponent, where 0 < f < 1 if
// `inexact` and f = 0 otherwise. An inexact magnitude has at least 120 bits until it is divided.
struct leading_bits {
  uint128_t magnitude = 0;
  int exponent = 0;
  bool negative = false;
  bool inexact = false;
};

SAMEBITS_INLINE leading_bits leading_bits_of(int128_t total, int exponent) {
  const auto bits = static_cast<uint128_t>(total);
  return {total < 0 ? 0 - bits : bits, exponent, total < 0, false};
}

// The highest limb that is not zero outweighs all below it, so it gives the sign, and five limbs the digits.
SAMEBITS_HOST_DEVICE inline leading_bits leading_bits_of(const_limb_span span, int unit_exponent) {
  const int first = span.window.first;
  int limb = span.window.end() - 1;
  while (limb >= first && span[limb] == 0) --limb;
  if (limb < first) return {};

  leading_bits total;
  total.negative = span[limb] < 0;
  const auto toward_total = [&](int at) { return total.negative ? -int64_t{span[at]} : int64_t{span[at]}; };
  for (const int last = larger(first, limb - 3); limb >= last; --limb) {
    total.magnitude = (total.magnitude << limb_bits) + static_cast<uint128_t>(int128_t{toward_total(limb)});
  }
  total.exponent = unit_exponent + limb_bits * (limb + 1);
  if (limb < first) return total;

  const int room = smaller(limb_bits, leading_zeros(total.magnitude));
  const int64_t fifth = toward_total(limb);
  total.magnitude = (total.magnitude << room) + static_cast<uint128_t>(int128_t{fifth >> (limb_bits - room)});
  total.exponent -= room;
  total.inexact = (fifth & ((int64_t{1} << (limb_bits - room)) - 1)) != 0;
  while (!total.inexact && --limb >= first) {
    total.inexact = span[limb] != 0;
    if (toward_total(limb) < 0) --total.magnitude;
  }
  return total;
}

#ifndef __CUDACC_RTC__
// The count is from 1 to 2^63 - 1, which leaves the quotient more bits than a float64 has.
SAMEBITS_HOST_DEVICE inline leading_bits divided(leading_bits total, uint64_t count) {
  if (total.magnitude == 0) return total;
  const int room = total.inexact ? 0 : leading_zeros(total.magnitude);
  const uint128_t dividend = total.magnitude << room;
  const uint128_t quotient = dividend / count;
  return {quotient, total.exponent - room, total.negative, total.inexact || quotient * count != dividend};
}
#endif

// The bits of the nearest value of `format`.
SAMEBITS_HOST_DEVICE inline uint64_t round_to(float_format format, const leading_bits& total) {
  if (total.magnitude == 0) return 0;
  const uint64_t sign = total.negative ? format.sign_bit() : 0;
  const int zeros = leading_zeros(total.magnitude);
  const uint128_t normal = total.magnitude << zeros;
  const bool sticky = total.inexact || static_cast<uint64_t>(normal) != 0;
  const uint64_t digits = static_cast<uint64_t>(normal >> 64) | (sticky ? 1 : 0);

  // The position of the last kept bit above the smallest subnormal, were the result a normal number.
  const int position = total.exponent + 128 - zeros - format.precision() - format.unit_exponent();
  if (position >= format.special_exponent() - 1) return sign | format.infinity();
  const int dropped = 64 - format.precision() + larger(0, -position);
  if (dropped > 64) return sign;

  const uint64_t kept = dropped == 64 ? 0 : digits >> dropped;
  const uint64_t rest = digits << (64 - dropped);
  const bool round_away = (rest | (kept & 1)) > uint64_t{1} << 63;
  // The hidden bit and any carry out of the fraction both land in the exponent field, up to infinity.
  return sign |
         ((static_cast<uint64_t>(larger(0, position)) << format.fraction_bits) + kept + (round_away ? 1 : 0));
}

// Converts between float formats, rounding once. Zeros keep their sign; any NaN becomes the canonical one.
SAMEBITS_HOST_DEVICE inline uint64_t convert_float(uint64_t bits, float_format from, float_format to) {
  const float_parts parts = take_apart(bits, from);
  if (parts.special != 0) return special_result(parts.special, to);
  if (parts.mantissa == 0) return parts.negative ? to.sign_bit() : 0;
  return round_to(to, {parts.mantissa, parts.position + from.unit_exponent(), parts.negative, false});
}

}  // namespace samebits::detail

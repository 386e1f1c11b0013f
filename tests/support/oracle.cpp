#include "support/oracle.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace samebits::test {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64);

// The whole range of float64, and 2^64 terms, with room to spare.
constexpr mpfr_prec_t total_precision = 2240;

double float_value(element_bits bits, const type_facts& facts) {
  if (facts.bytes == 8) return std::bit_cast<double>(bits);
  if (facts.bytes == 4) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  const element_bits magnitude = bits & ~facts.top_bit();
  const auto exponent = static_cast<int>(magnitude >> facts.fraction_bits);
  const auto fraction = static_cast<int>(magnitude % (1U << facts.fraction_bits));
  double value = magnitude == facts.infinity() ? HUGE_VAL : NAN;
  if (magnitude < facts.infinity()) {
    value = std::ldexp(fraction + (exponent > 0 ? 1 << facts.fraction_bits : 0),
                       std::max(exponent, 1) - facts.bias() - facts.fraction_bits);
  }
  return magnitude == bits ? value : -value;
}

// For a value that the type has.
element_bits float_bits(double value, const type_facts& facts) {
  if (std::isnan(value)) return facts.infinity() + (element_bits{1} << (facts.fraction_bits - 1));
  const element_bits sign = std::signbit(value) ? facts.top_bit() : 0;
  if (std::isinf(value)) return sign | facts.infinity();
  if (value == 0) return sign;
  const int exponent = std::max(std::ilogb(value), 1 - facts.bias());
  const auto digits = static_cast<element_bits>(std::ldexp(std::abs(value), facts.fraction_bits - exponent));
  return sign | ((static_cast<element_bits>(exponent + facts.bias() - 1) << facts.fraction_bits) + digits);
}

element_bits nearest_float(mpfr_srcptr total, std::uint64_t count, const type_facts& facts) {
  MPFR_DECL_INIT(result, facts.fraction_bits + 1);
  const int direction = mpfr_div_ui(result, total, count, MPFR_RNDN);
  const mpfr_exp_t usual_min = mpfr_get_emin();
  const mpfr_exp_t usual_max = mpfr_get_emax();
  mpfr_set_emin(2 - facts.bias() - facts.fraction_bits);
  mpfr_set_emax(facts.bias() + 1);
  mpfr_subnormalize(result, mpfr_check_range(result, direction, MPFR_RNDN), MPFR_RNDN);
  mpfr_set_emin(usual_min);
  mpfr_set_emax(usual_max);
  return float_bits(mpfr_get_d(result, MPFR_RNDN), facts);
}

}  // namespace

const type_facts& facts_of(dtype type) {
  static constexpr std::array<type_facts, 13> table{{{1, false, 0, 0},
                                                     {1, true, 0, 0},
                                                     {2, true, 0, 0},
                                                     {4, true, 0, 0},
                                                     {8, true, 0, 0},
                                                     {1, false, 0, 0},
                                                     {2, false, 0, 0},
                                                     {4, false, 0, 0},
                                                     {8, false, 0, 0},
                                                     {2, true, 10, 5},
                                                     {2, true, 7, 8},
                                                     {4, true, 23, 8},
                                                     {8, true, 52, 11}}};
  return table[static_cast<int>(type)];
}

long double value_of(element_bits bits, dtype type) {
  const type_facts& facts = facts_of(type);
  if (facts.is_float()) return float_value(bits, facts);
  if (type == dtype::boolean) return bits != 0 ? 1 : 0;
  if (facts.is_signed && bits >= facts.top_bit()) return static_cast<std::int64_t>(bits | ~facts.all_ones());
  return bits;
}

long double lowest_of(dtype type) {
  const type_facts& facts = facts_of(type);
  if (facts.is_float()) return -HUGE_VALL;
  return facts.is_signed ? value_of(facts.top_bit(), type) : 0;
}

long double highest_of(dtype type) {
  const type_facts& facts = facts_of(type);
  if (facts.is_float()) return HUGE_VALL;
  return value_of(facts.is_signed ? facts.top_bit() - 1 : facts.all_ones(), type);
}

std::optional<element_bits> bits_of(long double value, dtype type) {
  const type_facts& facts = facts_of(type);
  if (facts.is_float()) {
    MPFR_DECL_INIT(exact, std::numeric_limits<long double>::digits);
    mpfr_set_ld(exact, value, MPFR_RNDN);
    return nearest_float(exact, 1, facts);
  }
  if (!(value >= lowest_of(type) && value <= highest_of(type))) return std::nullopt;
  const auto magnitude = static_cast<element_bits>(std::abs(value));
  if (magnitude != std::abs(value)) return std::nullopt;
  return (value < 0 ? 0 - magnitude : magnitude) & facts.all_ones();
}

exact_total::exact_total() {
  mpfr_init2(total_, total_precision);
  clear();
}

exact_total::~exact_total() { mpfr_clear(total_); }

void exact_total::clear() { mpfr_set_zero(total_, 1); }

void exact_total::add(element_bits bits, dtype type) {
  const type_facts& facts = facts_of(type);
  if (facts.is_float()) {
    mpfr_add_d(total_, total_, float_value(bits, facts), MPFR_RNDN);
  } else if (type == dtype::uint64) {
    mpfr_add_ui(total_, total_, bits, MPFR_RNDN);
  } else {
    mpfr_add_si(total_, total_, static_cast<std::int64_t>(value_of(bits, type)), MPFR_RNDN);
  }
}

void exact_total::add_scaled(std::int64_t mantissa, int exponent) {
  MPFR_DECL_INIT(term, 64);
  mpfr_set_si_2exp(term, mantissa, exponent, MPFR_RNDN);
  mpfr_add(total_, total_, term, MPFR_RNDN);
}

std::optional<element_bits> rounded_quotient(mpfr_srcptr total, std::uint64_t count, dtype type) {
  if (facts_of(type).is_float()) return nearest_float(total, count, facts_of(type));
  MPFR_DECL_INIT(quotient, 64);
  if (mpfr_div_ui(quotient, total, count, MPFR_RNDN) != 0) return std::nullopt;
  return bits_of(mpfr_get_ld(quotient, MPFR_RNDN), type);
}

}  // namespace samebits::test

#include "support/product_oracle.hpp"

#include <cmath>

namespace samebits::test {
namespace {

// Every product of two float64, and 2^64 terms times their count, with room to spare.
constexpr mpfr_prec_t exact_precision = 4480;

// top / bottom, or its root, rounded once to a float type. Each step rounds towards zero with digits to
// spare, and a result that is then short of the truth is made odd, so that it cannot pass for a tie.
element_bits rounded_ratio(mpfr_srcptr top, mpfr_srcptr bottom, bool as_root, dtype type) {
  constexpr mpfr_prec_t spare_precision = 128;
  MPFR_DECL_INIT(ratio, spare_precision);
  bool is_short = mpfr_div(ratio, top, bottom, MPFR_RNDZ) != 0;
  if (as_root) is_short |= mpfr_sqrt(ratio, ratio, MPFR_RNDZ) != 0;
  if (is_short && mpfr_min_prec(ratio) < spare_precision)
    mpfr_sgn(ratio) > 0 ? mpfr_nextabove(ratio) : mpfr_nextbelow(ratio);
  if (mpfr_zero_p(ratio) != 0) mpfr_set_zero(ratio, 1);
  return *rounded_quotient(ratio, 1, type);
}

}  // namespace

exact_products::exact_products() {
  mpfr_init2(products_, exact_precision);
  mpfr_init2(weights_, exact_precision);
  clear();
}

exact_products::~exact_products() {
  mpfr_clear(products_);
  mpfr_clear(weights_);
}

void exact_products::clear() {
  mpfr_set_zero(products_, 1);
  mpfr_set_zero(weights_, 1);
  count_ = 0;
}

void exact_products::add(long double value, long double weight) {
  MPFR_DECL_INIT(factor, 64);
  MPFR_DECL_INIT(product, 128);
  mpfr_set_ld(factor, weight, MPFR_RNDN);
  mpfr_set_ld(product, value, MPFR_RNDN);
  mpfr_mul(product, product, factor, MPFR_RNDN);
  mpfr_add(products_, products_, product, MPFR_RNDN);
  mpfr_add(weights_, weights_, factor, MPFR_RNDN);
  ++count_;
}

std::optional<element_bits> exact_products::sum(dtype type) const {
  return rounded_quotient(products_, 1, type);
}

element_bits exact_products::mean(dtype type) const {
  return mpfr_regular_p(weights_) != 0 ? rounded_ratio(products_, weights_, false, type)
                                       : *bits_of(NAN, type);
}

element_bits exact_products::norm(dtype type) const {
  MPFR_DECL_INIT(one, 2);
  mpfr_set_ui(one, 1, MPFR_RNDN);
  return rounded_ratio(products_, one, true, type);
}

// (n * the sum of squares - the square of the sum) / (n * (n - ddof))
element_bits exact_products::spread(dtype type, std::int64_t ddof, bool as_root) const {
  if (count_ <= ddof || mpfr_number_p(products_) == 0) return *bits_of(NAN, type);
  MPFR_DECL_INIT(top, exact_precision);
  MPFR_DECL_INIT(square, exact_precision);
  MPFR_DECL_INIT(bottom, 64);
  mpfr_mul_si(top, products_, count_, MPFR_RNDN);
  mpfr_sqr(square, weights_, MPFR_RNDN);
  mpfr_sub(top, top, square, MPFR_RNDN);
  mpfr_set_si(bottom, count_ * (count_ - ddof), MPFR_RNDN);
  return rounded_ratio(top, bottom, as_root, type);
}

}  // namespace samebits::test

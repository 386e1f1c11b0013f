// The totals of one bin that multiply, by MPFR: weighted sums and means, norms and spreads.
#pragma once

#include "support/oracle.hpp"

namespace samebits::test {

class exact_products {
 public:
  exact_products();
  ~exact_products();
  exact_products(const exact_products&) = delete;
  exact_products& operator=(const exact_products&) = delete;

  void clear();
  // For a norm or a spread, a value is its own weight.
  void add(long double value, long double weight);

  // Nothing if an integer type cannot hold it.
  std::optional<element_bits> sum(dtype type) const;
  element_bits mean(dtype type) const;
  element_bits norm(dtype type) const;
  element_bits spread(dtype type, std::int64_t ddof, bool as_root) const;

 private:
  mpfr_t products_;
  mpfr_t weights_;
  std::int64_t count_ = 0;
};

}  // namespace samebits::test

// The error-free addition that every bounded sum is built on. docs/numerics.md has the proofs for this
// folder.
#pragma once

#include <type_traits>

#include "samebits/detail/bits.hpp"

namespace samebits::detail {

// Never fused with an addition.
template <class Real>
SAMEBITS_INLINE Real rounded_product(Real a, Real b) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Real) == 4) {
    return __fmul_rn(a, b);
  } else {
    return __dmul_rn(a, b);
  }
#else
  return a * b;
#endif
}

// Knuth's TwoSum. Rounds sum + term into `sum`, and returns exactly what that dropped; NaN if anything was
// not finite. A term that is a product must come from rounded_product.
template <class Real>
SAMEBITS_INLINE Real two_sum(Real& sum, std::type_identity_t<Real> term) {
  const Real rounded = sum + term;
  const Real term_taken = rounded - sum;
  const Real error = (sum - (rounded - term_taken)) + (term - term_taken);
  sum = rounded;
  return error;
}

}  // namespace samebits::detail

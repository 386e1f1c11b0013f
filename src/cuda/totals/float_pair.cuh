// A sum held exactly in two float64 registers, for as long as error-free additions prove that it is.
#pragma once

#include "samebits/detail/limbs.hpp"

namespace samebits::detail::cuda {

// Rounds sum + term into `sum`, and returns exactly what that dropped; NaN if anything was not finite.
__device__ __forceinline__ double add_with_error(double& sum, double term) {
  const double rounded = __dadd_rn(sum, term);
  const double term_taken = __dsub_rn(rounded, sum);
  const double error = __dadd_rn(__dsub_rn(sum, __dsub_rn(rounded, term_taken)), __dsub_rn(term, term_taken));
  sum = rounded;
  return error;
}

struct float_pair {
  double high = 0;
  double low = 0;

  // Returns what the pair could not take, which is almost always zero.
  __device__ __forceinline__ double add(double term) {
    return add_with_error(low, add_with_error(high, term));
  }
};

// A sum rounded down at every step, and rounded up at every step. That takes a third of the additions that a
// pair does, and for float32 terms the two are almost always equal. An exact zero is +0 in `upper`.
struct sum_bounds {
  double lower = 0;
  double upper = 0;

  __device__ __forceinline__ void add(const sum_bounds& terms) {
    lower = __dadd_rd(lower, terms.lower);
    upper = __dadd_ru(upper, terms.upper);
  }

  // False if anything was not finite.
  __device__ __forceinline__ bool is_exact() const { return __dsub_rn(upper, lower) == 0; }
};

// A finite float64 that is a whole number of the units 2^unit_exponent. Its limb may be negative, but then
// only digits that are zero lie below limb 0.
__device__ __forceinline__ term<int64_t> term_on_scale(double number, int unit_exponent) {
  float_parts parts = take_apart(bit_cast<uint64_t>(number), float64_format());
  parts.position += float64_format().unit_exponent() - unit_exponent;
  return make_term<int64_t>(parts);
}

}  // namespace samebits::detail::cuda

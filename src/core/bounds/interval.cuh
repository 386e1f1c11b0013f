// Interval arithmetic on a GPU, where each instruction names its own rounding direction.
#pragma once

#include "core/bounds/rounding_test.hpp"

namespace samebits::detail {

__device__ __forceinline__ float add_down(float a, float b) { return __fadd_rd(a, b); }
__device__ __forceinline__ float add_up(float a, float b) { return __fadd_ru(a, b); }
__device__ __forceinline__ float fma_down(float a, float b, float c) { return __fmaf_rd(a, b, c); }
__device__ __forceinline__ float fma_up(float a, float b, float c) { return __fmaf_ru(a, b, c); }
__device__ __forceinline__ float reciprocal_of(float a) { return __frcp_rn(a); }
__device__ __forceinline__ double add_down(double a, double b) { return __dadd_rd(a, b); }
__device__ __forceinline__ double add_up(double a, double b) { return __dadd_ru(a, b); }
__device__ __forceinline__ double fma_down(double a, double b, double c) { return __fma_rd(a, b, c); }
__device__ __forceinline__ double fma_up(double a, double b, double c) { return __fma_ru(a, b, c); }
__device__ __forceinline__ double reciprocal_of(double a) { return __drcp_rn(a); }

// A sum that is rounded down and up at every step. The ends meet for as long as no addition had to round.
// If no finite terms can overflow, infinities and NaN need no special care: both ends become the IEEE sum.
template <class Real>
struct interval {
  using real = Real;

  Real lower = 0;
  Real upper = 0;

  __device__ __forceinline__ bool is_exact() const { return !(lower < upper); }

  __device__ __forceinline__ void add(Real term) { add({term, term}); }

  __device__ __forceinline__ void add(const interval& other) {
    lower = add_down(lower, other.lower);
    upper = add_up(upper, other.upper);
  }

  __device__ __forceinline__ void add_product(Real a, Real b) {
    lower = fma_down(a, b, lower);
    upper = fma_up(a, b, upper);
  }

  // The ends still meet if Real holds the quotient, as it does for a mean that lies on a tie.
  __device__ __forceinline__ void divide(Real count, Real reciprocal) {
    if (!isfinite(upper)) return;
    const Real guess = upper * reciprocal;
    const Real quotient = std::fma(std::fma(-guess, count, upper), reciprocal, guess);
    lower = fma_down(std::fmin(fma_down(-quotient, count, lower), Real{0}), 2 * reciprocal, quotient);
    upper = fma_up(std::fmax(fma_up(-quotient, count, upper), Real{0}), 2 * reciprocal, quotient);
  }

  // The result, if it is settled.
  template <class Out>
  __device__ __forceinline__ bits_of<Out> rounded() const {
    return nearest_bits<Out>(upper);
  }

  template <class Out>
  __device__ __forceinline__ bool is_settled() const {
    return round_alike<Out>(lower, upper);
  }
};

}  // namespace samebits::detail

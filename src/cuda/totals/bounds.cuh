// A sum rounded down and up at every step. The two meet wherever no addition had to round, and infinities and
// NaN take care of themselves.
#pragma once

#include "cuda/runtime/launch.cuh"

namespace samebits::detail::cuda {

struct bounds {
  double lower = 0;
  double upper = 0;

  __device__ __forceinline__ bool is_exact() const { return !(lower < upper); }

  __device__ __forceinline__ void add(double least, double most) {
    lower = __dadd_rd(lower, least);
    upper = __dadd_ru(upper, most);
  }

  __device__ __forceinline__ void add_product(double a, double b) {
    lower = __fma_rd(a, b, lower);
    upper = __fma_ru(a, b, upper);
  }

  __device__ __forceinline__ void merge_lane(uint32_t distance) {
    add(__shfl_xor_sync(whole_warp, lower, distance), __shfl_xor_sync(whole_warp, upper, distance));
  }

  // They still meet if the quotient is a float64, as a mean that lies on a tie is.
  __device__ __forceinline__ void divide(double count, double reciprocal) {
    if (!isfinite(upper)) return;
    const double guess = upper * reciprocal;
    const double quotient = fma(fma(-guess, count, upper), reciprocal, guess);
    lower = __fma_rd(fmin(__fma_rd(-quotient, count, lower), 0.0), 2 * reciprocal, quotient);
    upper = __fma_ru(fmax(__fma_ru(-quotient, count, upper), 0.0), 2 * reciprocal, quotient);
  }
};

}  // namespace samebits::detail::cuda

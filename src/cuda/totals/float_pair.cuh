// Sums in float64 registers, for as long as error-free additions prove what they hold.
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

// The true sum lies within `slack` of the pair's. If `high` is not finite, that is the sum, and the rest
// means nothing: no finite terms can make it so. Real is the terms' type.
template <class Real>
struct enclosed_sum {
  float_pair pair;
  Real slack = 0;

  __device__ __forceinline__ void add(double term) {
    // From 2^961 up, 2^40 finite terms might overflow.
    constexpr uint32_t huge = 0x7c000000;
    constexpr uint32_t infinite = 0x7ff00000;
    if (sizeof(Real) == 8 && (__double2hiint(term) & INT32_MAX) - huge < infinite - huge) {
      slack = INFINITY;
    } else {
      take(term);
    }
  }

  // Adding rounded down and rounded up takes a sixth of the additions, and for float32 terms the two almost
  // always agree. Infinities and NaN take care of themselves.
  template <int Count>
  __device__ __forceinline__ void add(const Real (&terms)[Count]) {
    if constexpr (sizeof(Real) == 4) {
      double lower = pair.high;
      double upper = pair.high;
#pragma unroll
      for (const double term : terms) {
        lower = __dadd_rd(lower, term);
        upper = __dadd_ru(upper, term);
      }
      if (__builtin_expect(!(lower < upper), true)) {
        pair.high = upper;
        return;
      }
    }
#pragma unroll
    for (const double term : terms) add(term);
  }

  __device__ __forceinline__ void merge(const enclosed_sum& other) {
    const double upper = __dadd_ru(pair.high, other.pair.high);
    if (!(__dadd_rd(pair.high, other.pair.high) < upper) && other.is_one_number()) {
      pair.high = upper;
      return;
    }
    take(other.pair.high);
    if (!isfinite(other.pair.high)) return;
    take(other.pair.low);
    widen(other.slack);
  }

  __device__ __forceinline__ bool is_one_number() const { return pair.low == 0 && slack == 0; }

  // Adds the pair to limbs of units 2^unit_exponent, which is exact without slack.
  template <class FetchAdd>
  __device__ __forceinline__ void spill(int unit_exponent, FetchAdd fetch_add) const {
#pragma unroll 1
    for (int half = 0; half < 2; ++half) {
      float_parts parts = take_apart(bit_cast<uint64_t>(half == 0 ? pair.high : pair.low), float64_format());
      // The limb may be negative, but then only digits that are zero lie below limb 0.
      parts.position += float64_format().unit_exponent() - unit_exponent;
      deposit(make_term<int64_t>(parts), fetch_add);
    }
  }

 private:
  __device__ __forceinline__ void take(double term) { widen(fabs(pair.add(term))); }

  __device__ __forceinline__ void widen(double more) {
    if constexpr (sizeof(Real) == 4) {
      slack = __fadd_ru(slack, __double2float_ru(more));
    } else {
      slack = __dadd_ru(slack, more);
    }
  }
};

}  // namespace samebits::detail::cuda

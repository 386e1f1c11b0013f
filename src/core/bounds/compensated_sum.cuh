// A sum with twice the precision of Real, on a GPU: a rounded sum, and an interval for all that it dropped.
#pragma once

#include "core/bounds/ball.hpp"
#include "core/bounds/interval.cuh"

namespace samebits::detail {

// The true sum lies in high + rest. Once `high` is not finite, `rest` is NaN and nothing is settled.
template <class Real>
struct compensated_sum {
  using real = Real;

  Real high = 0;
  interval<Real> rest;

  __device__ __forceinline__ bool is_exact() const { return rest.lower == rest.upper; }

  __device__ __forceinline__ void add(Real term) { rest.add(two_sum(high, term)); }

  __device__ __forceinline__ void add(const interval<Real>& other) {
    add(other.upper);
    rest.lower = add_down(rest.lower, add_down(other.lower, -other.upper));
  }

  __device__ __forceinline__ void add(const compensated_sum& other) {
    add(other.high);
    rest.add(other.rest);
  }

  __device__ __forceinline__ void add_product(Real a, Real b) {
    const Real product = rounded_product(a, b);
    add(product);
    rest.add({fma_down(a, b, -product), fma_up(a, b, -product)});
  }

  // Any guess at the quotient will do for `high`, since its remainder joins the rest.
  __device__ __forceinline__ void divide(Real count, Real reciprocal) {
    const Real guess = rounded_product(high, reciprocal);
    rest.add({fma_down(-guess, count, high), fma_up(-guess, count, high)});
    rest.divide(count, reciprocal);
    high = guess;
  }

  // The result, if it is settled.
  template <class Out>
  __device__ __forceinline__ bits_of<Out> rounded() const {
    return nearest_bits<Out>(end<Out>(rest.upper));
  }

  template <class Out>
  __device__ __forceinline__ bool is_settled() const {
    return is_exact() ||
           (rest.lower < rest.upper && rounded<Out>() == nearest_bits<Out>(end<Out>(rest.lower)));
  }

  __device__ __forceinline__ ball as_ball() const {
    return make_ball(high, rest.upper, add_up(rest.upper, -rest.lower));
  }

 private:
  // A number that rounds to Out as high + low does. For a narrower Out that is the sum rounded to odd, which
  // keeps it on its own side of every tie.
  template <class Out>
  __device__ __forceinline__ Real end(Real low) const {
    if constexpr (sizeof(Out) == sizeof(Real)) return high + low;
    const Real below = add_down(high, low);
    return (bit_cast<bits_of<Real>>(below) & 1) != 0 ? below : add_up(high, low);
  }
};

}  // namespace samebits::detail

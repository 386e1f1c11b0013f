// A sum of products and the sum of their factors, in one thread's registers.
#pragma once

#include "core/finish/finish_products.hpp"
#include "cuda/totals/thread_total.cuh"

namespace samebits::detail::cuda {

__device__ __forceinline__ float widen_half(uint32_t bits, dtype type) {
  return type == dtype::float16 ? widen_float16(bits) : widen_bfloat16(bits);
}

template <>
struct thread_total<product_total> {
  using exact = product_total;

  compensated_sum<double> products;
  compensated_sum<double> factors;

  // Loaded vectors of floats, and of their factors. The two types of 16 bits are told apart only here.
  template <class Stored, class Raw, int Count>
  __device__ __forceinline__ void add_vectors(const job& work, const Raw (&values)[Count],
                                              const Raw (&weights)[Count]) {
    constexpr int per_vector = sizeof(Raw) / sizeof(Stored);
    const auto for_each_pair = [&](auto&& visit) {
#pragma unroll
      for (int at = 0; at < Count * per_vector; ++at) {
        const auto number_in = [&](const Raw& loaded) -> double {
          const Stored element = column_loader<Stored, per_vector>::element(loaded, at % per_vector);
          if constexpr (sizeof(Stored) == 2) return widen_half(element, work.terms.values.type);
          return element;
        };
        visit(number_in(values[at / per_vector]), number_in(weights[at / per_vector]));
      }
    };
    // An interval is enough for so few narrow products, unless the result is float64.
    if (sizeof(Stored) < 8 && work.finish.out.type != dtype::float64) {
      interval<double> few_products;
      interval<double> few_factors;
      for_each_pair([&](double value, double factor) {
        few_products.add_product(value, factor);
        few_factors.add(factor);
      });
      products.add(few_products);
      factors.add(few_factors);
      return;
    }
    for_each_pair([&](double value, double factor) { products.add_product(value, factor); });
    if (work.total.products.sums_factors)
      for_each_pair([&](double /*value*/, double factor) { factors.add(factor); });
  }

  __device__ __forceinline__ void merge(const job& /*work*/, const thread_total& other) {
    products.add(other.products);
    factors.add(other.factors);
  }

  __device__ __forceinline__ bool try_finish(const job& work, int64_t bin, uint32_t count) const {
    return try_finish(work, bin, *this, count);
  }

  // By value, so that the caller's total can stay in registers.
  static __device__ __noinline__ bool try_finish(const job& work, int64_t bin, thread_total own,
                                                 uint32_t count) {
    return try_finish_enclosed(work.finish, work.total.products, bin,
                               {own.products.as_ball(), own.factors.as_ball(), count});
  }
};

// Calls visit(Stored{}, whether there are weights) for a job whose floats are loaded in vectors.
template <class Visit>
void with_float_vectors(const job& work, Visit&& visit) {
  const auto as = [&](auto stored) {
    work.has_weights() ? visit(stored, std::true_type{}) : visit(stored, std::false_type{});
  };
  const int bytes = size_of(work.terms.values.type);
  bytes == 8 ? as(double{}) : bytes == 4 ? as(float{}) : as(std::uint16_t{});
}

}  // namespace samebits::detail::cuda

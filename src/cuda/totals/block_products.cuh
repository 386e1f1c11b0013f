// Exact sums of products that many threads add to: a block's own bins in shared memory, or any tables.
#pragma once

#include "core/terms/product.hpp"
#include "cuda/totals/block_totals.cuh"

namespace samebits::detail::cuda {

// As bounded_span, for limbs that many threads share.
struct bounded_atomic_span {
  limb_span span;

  __device__ __forceinline__ int32_t operator()(int limb, uint32_t digit) const {
    return span.window.holds(limb) ? atomic_span{span}(limb, digit) : 0;
  }
};

__device__ __forceinline__ void raise_flags(uint32_t* flags, uint32_t special) {
  if ((special & ~*flags) != 0) atomicOr(flags, special);
}

// All but the count.
__device__ __forceinline__ void add_to_tables(const product_tables& tables, const product_format& format,
                                              int64_t at, const product_element& element) {
  if (const uint32_t special = special_product(element.value, element.factor); special != 0) {
    raise_flags(tables.products.flags + at, special);
    raise_flags(tables.factors.flags + at, element.factor.special);
  }
  deposit_product(element, 0, bounded_atomic_span{tables.products.span(at)});
  if (format.sums_factors) deposit_number(element.factor, 0, bounded_atomic_span{tables.factors.span(at)});
}

// A long magnitude is added in pieces of this many bits, so that each is one term.
inline constexpr int piece_bits = 53;

// The term for one piece of magnitude * 2^position, or of its negative.
__device__ __forceinline__ term<int64_t> piece_of(uint128_t magnitude, bool negative, int position,
                                                  int piece) {
  const auto bits = static_cast<int64_t>(magnitude >> piece * piece_bits) & ((int64_t{1} << piece_bits) - 1);
  return make_term(negative ? -bits : bits, position + piece * piece_bits);
}

// As block_totals. It has a plane of counts, then the factors' window of limbs, and then the products'.
class block_products {
 public:
  __device__ __forceinline__ block_products(uint32_t* words, shared_layout layout, limb_window factors,
                                            limb_window products, const product_tables& tables, int first_bin)
      : counts_{words, layout},
        factors_{reinterpret_cast<int32_t*>(words) + layout.plane(), layout, factors,
                 sum_overflow::into(tables.factors, first_bin)},
        products_{factors_.limbs + factors.count * layout.plane(), layout, products,
                  sum_overflow::into(tables.products, first_bin)} {}

  // Floats and their squares. An element whose bin is past the last is left out.
  template <class Real>
  __device__ __forceinline__ void add_four(const job& /*work*/, const uint32_t* bins,
                                           const Real* values) const {
    constexpr int together = 16 / sizeof(Real);
#pragma unroll
    for (int i = 0; i < 4; i += together) {
      if (factors_.window.count != 0) factors_.add_each<together>(bins + i, values + i);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (bins[i] >= static_cast<uint32_t>(counts_.layout.bins)) continue;
      const float_parts parts = sum_total<Real>::parts_of(values[i]);
      add_product<sizeof(Real) / 4>(bins[i], {parts, parts});
    }
  }

  // Numbers of any types.
  __device__ __forceinline__ void add_four(const job& work, const uint32_t* bins,
                                           const product_bits* values) const {
#pragma unroll 1
    for (int i = 0; i < 4; ++i) {
      const uint32_t bin = pick<4>(bins, i);
      if (bin >= static_cast<uint32_t>(counts_.layout.bins)) continue;
      const product_element element = element_of(work.total.products, pick<4>(values, i));
      add_product<3>(bin, element);
      if (factors_.window.count == 0) continue;
      const float_parts& factor = element.factor;
      if (factor.special != 0) factors_.overflow.flag(bin, factor.special);
      add_pieces<2>(factors_, bin, factor.mantissa, factor.negative, factor.position);
    }
  }

  // By the whole block, after a barrier.
  __device__ __forceinline__ void merge_into(const product_tables& tables, int first_bin) const {
#pragma unroll 1
    for (int bin = threadIdx.x; bin < counts_.layout.bins; bin += blockDim.x) {
      if (const uint64_t count = counts_.total(bin); count != 0)
        atomic_add_64(tables.factors.counts + first_bin + bin, count);
    }
    merge_limbs(factors_, tables.factors, first_bin, factors_.window);
    merge_limbs(products_, tables.products, first_bin, products_.window);
  }

 private:
  template <int Pieces>
  __device__ __forceinline__ void add_product(uint32_t bin, const product_element& element) const {
    const auto& [value, factor] = element;
    counts_.add(bin);
    if ((value.special | factor.special) != 0) products_.overflow.flag(bin, special_product(value, factor));
    add_pieces<Pieces>(products_, bin, uint128_t{value.mantissa} * factor.mantissa,
                       value.negative != factor.negative, value.position + factor.position);
  }

  template <int Pieces>
  static __device__ __forceinline__ void add_pieces(const shared_sums<sum_overflow>& sums, uint32_t bin,
                                                    uint128_t magnitude, bool negative, int position) {
#pragma unroll
    for (int piece = 0; piece < Pieces; ++piece) {
      if (magnitude >> piece * piece_bits == 0) return;
      const term<int64_t> whole = piece_of(magnitude, negative, position, piece);
      const int within = whole.limb - sums.window.first;
      if (__builtin_expect(within >= 0 && within + 3 <= sums.window.count, true)) {
        sums.add_inside<3>(bin, term<int64_t>{within, whole.low, whole.high});
      } else {
        sums.add_term(bin, whole);
      }
    }
  }

  shared_counts counts_;
  shared_sums<sum_overflow> factors_;
  shared_sums<sum_overflow> products_;
};

}  // namespace samebits::detail::cuda

// How a block with exact bins reads its elements: `count` for each thread, `exact_threads` apart.
#pragma once

#include "cuda/loaders/load_each.cuh"
#include "cuda/loaders/pack.cuh"
#include "cuda/products/block_limbs.cuh"
#include "cuda/products/products.hpp"

namespace samebits::detail::cuda {

inline constexpr int exact_threads = max_block_threads;

struct binned_element {
  // Counted from the block's first bin. Any number past its last leaves the element out.
  uint64_t bin;
  product_element element;
};

struct any_elements {
  static constexpr int factor_bits = 64;
  static constexpr int product_bits = 128;
  static constexpr int count = 1;

  static __device__ __forceinline__ bool try_add_usual(const product_job&, const exact_pass&,
                                                       const block_limbs&, int64_t, int64_t, uint32_t) {
    return false;
  }

  static __device__ __forceinline__ void read(const product_job& given, int64_t number, int64_t first_bin,
                                              binned_element (&found)[count]) {
    const job& work = given.work;
    found[0].bin = UINT64_MAX;
    if (number >= work.shape.elements()) return;
    const element_place place = place_of(work.shape, number);
    const int64_t key = key_at(work, place, work.finish.fault);
    if (read_product(given, place, found[0].element) && key != no_bin)
      found[0].bin = bin_at(work, place, key) - first_bin;
  }
};

// A dense line of Real and its squares, without keys or with a dense index of int32 or int64.
template <class Real>
struct dense_squares {
  static constexpr int factor_bits = sum_total<Real>::precision;
  static constexpr int product_bits = 2 * factor_bits;
  static constexpr int count = 4;

  // All of a thread's elements or none, in under half the instructions: their keys must be good, and each
  // must be zero or have every digit in the block's windows. The block's `bins` start at the pass's
  // `first_bin`.
  static __device__ __forceinline__ bool try_add_usual(const product_job& given, const exact_pass& current,
                                                       const block_limbs& own, int64_t first,
                                                       int64_t first_bin, uint32_t bins) {
    const job& work = given.work;
    const column& index = work.keys.index;
    constexpr float_format format = limb_scale<Real>::format();
    constexpr int end_of_finite = (1 << (8 * sizeof(Real) - factor_bits)) - 2;
    const int lowest = larger(limb_bits * own.factors.first, limb_bits / 2 * own.products.first);
    const int end = smaller(end_of_finite, smaller(end_of_positions(own.factors, factor_bits),
                                                   end_of_positions(own.products, product_bits) / 2));
    if (end <= lowest || current.open != nullptr || first + (count - 1) * exact_threads >= work.shape.length)
      return false;

    using bits = typename limb_scale<Real>::bits;
    uint32_t numbers[count];
    bits values[count];
    uint32_t keys[count] = {};
#pragma unroll
    for (int i = 0; i < count; ++i) {
      numbers[i] = static_cast<uint32_t>(first) + i * exact_threads;
      values[i] = __ldcs(given.values().as<bits>() + numbers[i]);
    }
    if (index.present) load_keys(index.data, index, numbers, keys);
    const int64_t later =
        first + (count - 1) * threadIdx.x + gridDim.x / current.plan.slices * count * exact_threads;
    if (later < work.shape.length) {
      prefetch_to_l2(given.values().as<Real>() + later);
      if (index.present) prefetch_to_l2(index.data + later * index.steps[1]);
    }

    constexpr bits leading_one = bits{1} << (factor_bits - 1);
    bits mantissas[count];
    int positions[count];
    bool are_usual = true;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const bool is_zero = values[i] << 1 == 0;
      mantissas[i] = is_zero ? 0 : (values[i] & (leading_one - 1)) | leading_one;
      positions[i] = is_zero ? lowest : static_cast<int>(values[i] << 1 >> factor_bits) - 1;
      are_usual &=
          (positions[i] >= lowest) & (positions[i] < end) & (keys[i] < static_cast<uint32_t>(work.keys.size));
    }
    if (!are_usual) return false;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const uint32_t within = keys[i] - static_cast<uint32_t>(current.first_bin + first_bin);
      if (within >= bins) continue;
      const uint32_t slot = own.slot_of(within);
      atomicAdd(own.words + slot, 1);
      using magnitude = std::conditional_t<(product_bits > 64), uint128_t, uint64_t>;
      split_row{own.product_limbs(slot), own.slots, own.products, current.tables.products, first_bin + within}
          .add_within<product_bits>(magnitude{mantissas[i]} * mantissas[i], false, 2 * positions[i]);
      split_row{own.factor_limbs(slot), own.slots, own.factors, current.tables.factors, first_bin + within}
          .add_within<factor_bits>(mantissas[i], (values[i] & format.sign_bit()) != 0, positions[i]);
    }
    return true;
  }

  static __device__ __forceinline__ void read(const product_job& given, int64_t first, int64_t first_bin,
                                              binned_element (&found)[count]) {
    const job& work = given.work;
    const column& index = work.keys.index;
    const auto last = static_cast<uint32_t>(work.shape.length - 1);
    uint32_t numbers[count];
    Real values[count];
    uint32_t keys[count] = {};
#pragma unroll
    for (int i = 0; i < count; ++i) {
      numbers[i] = smaller(static_cast<uint32_t>(first) + i * exact_threads, last);
      values[i] = __ldcs(given.values().as<Real>() + numbers[i]);
    }
    if (index.present) load_keys(index.data, index, numbers, keys);
#pragma unroll
    for (int i = 0; i < count; ++i) {
      if (keys[i] >= static_cast<uint32_t>(work.keys.size))
        keys[i] = key_of_any_index(work, {0, numbers[i], 0});
      const float_parts parts = sum_total<Real>::parts_of(values[i]);
      const bool is_out = keys[i] == UINT32_MAX || static_cast<uint32_t>(first) + i * exact_threads > last ||
                          (work.terms.skip_nan && parts.special == saw_nan);
      found[i] = {is_out ? UINT64_MAX : keys[i] - first_bin, {parts, parts}};
    }
  }
};

}  // namespace samebits::detail::cuda

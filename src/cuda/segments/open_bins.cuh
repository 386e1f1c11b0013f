// The exact way, for a bin whose bounds left its result open: its segment is read again, and added in limbs.
// Throughout, `place.along` is the bin's key.
#pragma once

#include "core/finish/finish_products.hpp"
#include "cuda/segments/segments.hpp"
#include "cuda/totals/block_products.cuh"
#include "cuda/totals/round_sum.cuh"

namespace samebits::detail::cuda {

__device__ __forceinline__ segment slices_of(const job& work, const segment_list& list, int64_t key) {
  return list.has_keys() ? list.of_key(key) : segment{0, static_cast<uint32_t>(work.shape.length)};
}

// Adds every `step`-th element from `first` on to a table of one bin. No element can change a NaN, so it
// stops there.
template <class Total>
__device__ __noinline__ void add_in_limbs(const job& work, const segment_list& list, element_place place,
                                          uint32_t first, uint32_t step, const bin_table table) {
  const segment span = slices_of(work, list, place.along);
  const uint32_t* const order = is_product<Total> ? list.positions() : list.entries();
#pragma unroll 1
  for (uint32_t at = span.begin + first; at < span.end; at += step) {
    place.along = order != nullptr ? order[at] : at;
    if constexpr (is_product<Total>) {
      const product_format& format = work.total.products;
      if (product_element element; read_product(work, place, element))
        add_to_tables(format.split(table), format, 0, element);
    } else if (place.along != no_entry) {
      const float_parts parts = Total::parts_of(take_single<Total>(work, load_at(work.terms.values, place)));
      const term<int64_t> whole = make_term<int64_t>(parts);
      step == 1 ? deposit(whole, table.span(0)) : deposit(whole, atomic_span{table.span(0)});
      if (parts.special == 0 || (parts.special == saw_nan && work.terms.skip_nan)) continue;
      step == 1 ? static_cast<void>(*table.flags |= parts.special) : raise_flags(table.flags, parts.special);
      if (parts.special == saw_nan) return;
    }
  }
}

// The 64-bit words of a table of one bin, of any types.
template <class Total>
inline constexpr int open_bin_words = [] {
  if constexpr (is_product<Total>) {
    return divide_up<int>(product_format{}.layout().bytes_per_bin(), sizeof(uint64_t));
  } else {
    return divide_up(Total::full_range + 1, 2);
  }
}();

// By one thread.
template <class Total>
__device__ __noinline__ void finish_open_bin(const job& work, const segment_list& list, element_place place,
                                             uint32_t count) {
  if constexpr (is_product<Total>) {
    const segment span = slices_of(work, list, place.along);
    finish_segment_exactly(work, place, list.positions(), span.begin, span.end);
  } else {
    uint32_t words[2 * open_bin_words<Total>] = {};
    const bin_table table(words, 1, full_layout<Total>(false));
    add_in_limbs<Total>(work, list, place, 0, 1, table);
    finish_limbs(work.finish, bin_at(work, place, place.along), table.span(0), Total::unit_exponent,
                 *table.flags, count);
  }
}

// By the whole block, for the neighbouring bins from `first` on. Thread i says whether the i-th is open.
template <class Total>
__device__ __noinline__ void finish_open_bins(const job& work, const segment_list& list, element_place first,
                                              uint32_t columns, bool is_open, uint32_t count) {
  __shared__ uint64_t words[open_bin_words<Total>];
  const product_format& format = work.total.products;
  const bin_table table(words, 1, is_product<Total> ? format.layout() : full_layout<Total>(false));
#pragma unroll 1
  for (uint32_t column = 0; column < columns; ++column) {
    if (!__syncthreads_or(is_open && threadIdx.x == column)) continue;
    const element_place place{first.outer, first.along, first.inner + column};
    for (int word = threadIdx.x; word < open_bin_words<Total>; word += blockDim.x) words[word] = 0;
    __syncthreads();
    add_in_limbs<Total>(work, list, place, threadIdx.x, blockDim.x, table);
    __syncthreads();
    if (threadIdx.x != column) continue;
    const int64_t bin = bin_at(work, place, place.along);
    if constexpr (is_product<Total>) {
      *table.counts = count;
      finish_products(work.finish, format, bin, limb_totals::in(format.split(table), 0, format));
    } else {
      finish_limbs(work.finish, bin, table.span(0), Total::unit_exponent, *table.flags, count);
    }
  }
}

}  // namespace samebits::detail::cuda

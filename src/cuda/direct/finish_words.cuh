// The step that turns a pass's words into results.
#pragma once

#include "cuda/direct/direct.cuh"
#include "cuda/totals/round_sum.cuh"
#include "cuda/totals/thread_total.cuh"

namespace samebits::detail::cuda {

template <class Total>
__device__ __noinline__ void finish_digits_in_limbs(const job& work, direct_words<Total> pass, uint32_t place,
                                                    int64_t bin, uint32_t count) {
  const uint32_t flags = pass.flags(place);
  const direct_state& state = *pass.arrays.state;
  const bool strays = (flags & has_strays) != 0;
  const int first = strays ? -static_cast<int>(state.farthest_below) : 0;
  const int end = pass.layout.digits + (strays ? state.farthest_above : 0);
  // The last word has 64 bits, and a limb more takes their carries.
  const int first_limb = larger(0, pass.position_of(first)) / limb_bits;
  const int end_limb = smaller(Total::full_range, (pass.position_of(end - 1) + 64) / limb_bits + 2);
  int32_t limbs[Total::full_range];
  const limb_row row{limbs, 1, {first_limb, end_limb - first_limb}};
#pragma unroll 1
  for (int limb = 0; limb < row.window.count; ++limb) limbs[limb] = 0;
#pragma unroll 1
  for (int digit = first; digit < end; ++digit) {
    const bool is_stray = digit < 0 || digit >= pass.layout.digits;
    const uint64_t* const word = is_stray ? pass.stray_word(place, digit, false) : pass.word(place, digit);
    if (word != nullptr)
      deposit(make_term(static_cast<int64_t>(*word), pass.position_of(digit)), bounded_row{row});
  }
  finish_limbs(work.finish, bin, row, Total::unit_exponent, flags & ~has_strays, count);
}

// 2^exponent, down to the least subnormal.
__device__ __forceinline__ double power_of_two(int exponent) {
  return exponent >= -1022 ? __hiloint2double((1023 + exponent) << 20, 0)
                           : __longlong_as_double(int64_t{1} << (exponent + 1074));
}

// Adds word * 2^exponent, which does not overflow, as one float64 or two.
template <class Real>
__device__ __forceinline__ void add_word(enclosed_sum<Real>& sum, int64_t word, int exponent, bool is_first) {
  constexpr int64_t beyond_float64 = (1 << 11) - 1;
  const int64_t low = (word + (int64_t{1} << 53)) >> 54 == 0 ? 0 : word & beyond_float64;
  const double unit = power_of_two(exponent);
  const double upper = __dmul_rn(static_cast<double>(word - low), unit);
  is_first ? static_cast<void>(sum.pair.high = upper) : sum.add(upper);
  if (low != 0) sum.add(__dmul_rn(static_cast<int32_t>(low), unit));
}

template <class Total>
__device__ __forceinline__ void finish_place(const job& work, const direct_words<Total>& pass, uint32_t place,
                                             int64_t bin, const uint64_t (&first_words)[side_by_side<Total>],
                                             uint32_t flags) {
  const word_layout& layout = pass.layout;
  const auto word = [&](int number) {
    return number == 0                    ? first_words[0]
           : number < side_by_side<Total> ? first_words[side_by_side<Total> - 1]
                                          : *pass.word(place, number);
  };
  // Without counts, a bin whose words are zero is as good as empty.
  uint64_t any = flags;
  [[maybe_unused]] thread_total<Total> total;
#pragma unroll 1
  for (int digit = layout.digits - 1; digit >= 0; --digit) {
    const uint64_t own = word(digit);
    any |= own;
    if constexpr (is_float_sum<Total>) {
      add_word(total, own, pass.position_of(digit) + Total::unit_exponent, digit == layout.digits - 1);
    } else if constexpr (is_sum<Total>) {
      total.total = total.total * (int128_t{1} << pass.arrays.plan.digit_bits) + static_cast<int64_t>(own);
    } else {
      total.total = own;
    }
  }
  const auto count = static_cast<uint32_t>(layout.counted != 0 ? word(layout.digits) : any != 0 ? 1 : 0);
  if (count == 0 && work.finish.adds_to_old()) return;

  if constexpr (is_float_sum<Total>) {
    // Past this a word might not be a finite float64.
    constexpr int highest_exponent = 900;
    const uint32_t special = flags & ~has_strays;
    if (special != 0) total = {{bit_cast<double>(special_result(special, float64_format()))}};
    const bool is_known =
        special != 0 ||
        (flags == 0 && pass.position_of(layout.digits) + Total::unit_exponent < highest_exponent);
    if (is_known && (try_store_quickly(work.finish, bin, total, count) ||
                     try_finish_sum<Total>(work.finish, bin, total, count)))
      return;
    finish_digits_in_limbs<Total>(work, pass, place, bin, count);
  } else {
    finish_exact_total<Total>(work, bin, total, count);
  }
}

// A thread asks for several bins' words before it uses any.
template <class Total>
__device__ __forceinline__ void finish_words(const job& work, const direct_words<Total>& pass,
                                             uint32_t places) {
  constexpr int in_flight = 4;
  const direct_arrays& arrays = pass.arrays;
  const uint32_t step = gridDim.x * blockDim.x;
#pragma unroll 1
  for (uint32_t first = blockIdx.x * blockDim.x + threadIdx.x; first < places; first += in_flight * step) {
#pragma unroll
    for (int i = 1; i < in_flight; ++i) {
      if (first + i * step >= places) break;
      prefetch_to_l1(pass.word(first + i * step, 0));
      if (is_float_sum<Total>) prefetch_to_l1(arrays.flags + (first + i * step) / 8);
    }
#pragma unroll 1
    for (uint32_t place = first; place < smaller(first + in_flight * step, places); place += step) {
      uint32_t bin = pass.first + place;
      if (arrays.row_tags != nullptr) {
        const uint32_t column = arrays.row.split(bin);
        const uint32_t tag = arrays.row_tags[bin];
        if (tag == 0) continue;
        bin = tag - 1 + column;
      }
      const auto first_words =
          *reinterpret_cast<const vector<uint64_t, side_by_side<Total>>*>(pass.word(place, 0));
      finish_place<Total>(work, pass, place, bin, first_words.at,
                          is_float_sum<Total> ? pass.flags(place) : 0);
    }
  }
}

// For hashed bins, before any that was named is finished.
__device__ __forceinline__ void store_all_as_empty(const job& work) {
  const result_array& out = work.finish.out;
  const int bytes = size_of(out.type);
  uint64_t pattern = out.empty.bits;
  for (int filled = bytes; filled < 8; filled *= 2) pattern |= pattern << (8 * filled);
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(out.data) % sizeof(ulonglong2) == 0;
  const int64_t vectors = is_aligned ? work.bins() * bytes / sizeof(ulonglong2) : 0;
  for_each_item(vectors, [&](int64_t at) {
    reinterpret_cast<ulonglong2*>(out.data)[at] = {pattern, pattern};
  });
  const int64_t done = vectors * (sizeof(ulonglong2) / bytes);
  for_each_item(work.bins() - done,
                [&](int64_t at) { store_bits(out.address(done + at), out.type, out.empty.bits); });
}

}  // namespace samebits::detail::cuda

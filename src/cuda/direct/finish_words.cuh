// The step that turns a pass's words into results.
#pragma once

#include "cuda/direct/direct.cuh"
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
  const limb_span span{limbs, 1, {first_limb, end_limb - first_limb}};
#pragma unroll 1
  for (int limb = 0; limb < span.window.count; ++limb) limbs[limb] = 0;
#pragma unroll 1
  for (int digit = first; digit < end; ++digit) {
    const bool is_stray = digit < 0 || digit >= pass.layout.digits;
    const uint64_t* const word = is_stray ? pass.stray_word(place, digit, false) : pass.word(place, digit);
    if (word != nullptr)
      deposit(make_term(static_cast<int64_t>(*word), pass.position_of(digit)), bounded_span{span});
  }
  finish_limbs(work.finish, bin, span, Total::unit_exponent, flags & ~has_strays, count);
}

// Adds word * 2^exponent, which does not overflow, as one float64 or two.
__device__ __forceinline__ void add_word(float_sum& sum, int64_t word, int exponent, bool is_first) {
  constexpr int64_t beyond_float64 = (1 << 11) - 1;
  const int64_t low = (word + (int64_t{1} << 53)) >> 54 == 0 ? 0 : word & beyond_float64;
  const double unit = power_of_two(exponent);
  const double upper = __dmul_rn(static_cast<double>(word - low), unit);
  is_first ? static_cast<void>(sum.high = upper) : sum.add(upper);
  if (low != 0) sum.add(__dmul_rn(static_cast<int32_t>(low), unit));
}

// Whether float64 holds the worth of every word from digit `first` up to `end`.
template <class Total>
__device__ __forceinline__ bool fits_float64(const direct_words<Total>& pass, int first, int end) {
  constexpr int highest_exponent = 900;
  return pass.position_of(first) + Total::unit_exponent >= float64_format().unit_exponent() &&
         pass.position_of(end) + Total::unit_exponent < highest_exponent;
}

template <class Total>
__device__ __forceinline__ bool has_finite_words(const direct_words<Total>& pass) {
  return fits_float64(pass, 0, pass.layout.digits);
}

// The whole grid waits for the few bins with strays, so those too avoid limbs if they can.
template <class Total>
__device__ __noinline__ float_sum with_strays(direct_words<Total> pass, uint32_t place, float_sum sum) {
  const int first = -static_cast<int>(pass.arrays.state->farthest_below);
  const int end = pass.layout.digits + pass.arrays.state->farthest_above;
  if (!fits_float64(pass, first, end)) return {{sum.high, {-INFINITY, INFINITY}}};
#pragma unroll 1
  for (int digit = first; digit < end; ++digit) {
    if (digit >= 0 && digit < pass.layout.digits) continue;
    if (const uint64_t* const word = pass.stray_word(place, digit, false))
      add_word(sum, *word, pass.position_of(digit) + Total::unit_exponent, false);
  }
  return sum;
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
  std::conditional_t<is_float_sum<Total>, float_sum, thread_total<Total>> total;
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
  if (count == 0 && layout.counted != 0) return store_result(work.finish, bin, work.finish.out.empty);

  if constexpr (is_float_sum<Total>) {
    const uint32_t special = flags & ~has_strays;
    if (special != 0) total = float_sum::of_special(special);
    const bool is_known = special != 0 || has_finite_words(pass);
    if (is_known && flags == has_strays) total = with_strays(pass, place, total);
    if (is_known && (try_store_quickly(work.finish, bin, total, count) ||
                     try_finish_sum<Total>(work.finish, bin, total, count)))
      return;
    finish_digits_in_limbs<Total>(work, pass, place, bin, count);
  } else {
    total.try_finish(work, bin, count);
  }
}

template <class Total>
__device__ __noinline__ void finish_open_places(const job& work, direct_words<Total> pass, uint32_t first,
                                                uint32_t end) {
#pragma unroll 1
  for (uint32_t place = first; place < end; ++place) {
    const auto first_words =
        *reinterpret_cast<const vector<uint64_t, side_by_side<Total>>*>(pass.word(place, 0));
    finish_place<Total>(work, pass, place, pass.first + place, first_words.at, pass.flags(place));
  }
}

// The usual end of float sums: uncounted, and a vector of results for each 32 bytes of a digit's words.
template <class Total>
__device__ __forceinline__ void finish_in_vectors(const job& work, const direct_words<Total>& pass,
                                                  uint32_t places) {
  using value = typename Total::value;
  constexpr int together = side_by_side<Total>;
  constexpr int width = vector_bytes / sizeof(value);
  const uint32_t step = gridDim.x * blockDim.x * width;
#pragma unroll 1
  for (uint32_t first = (blockIdx.x * blockDim.x + threadIdx.x) * width; first < places; first += step) {
    if (first + step < places) prefetch_to_l1(pass.word(first + step, 0));
    const uint32_t flags = pass.arrays.flags[first / 8] >> (first % 8 * 4) & ((1U << 4 * width) - 1);
    float_sum sums[width];
    uint64_t any = flags;
#pragma unroll 1
    for (int digit = pass.layout.digits - together; digit >= 0; digit -= together) {
      const auto words =
          *reinterpret_cast<const vector<uint64_t, width * together>*>(pass.word(first, digit));
#pragma unroll
      for (int at = width * together - 1; at >= 0; --at) {
        const int number = digit + at % together;
        any |= words.at[at];
        add_word(sums[at / together], words.at[at], pass.position_of(number) + Total::unit_exponent,
                 number == pass.layout.digits - 1);
      }
    }
    if (any == 0 && work.finish.out.accumulate) continue;
    if (flags != 0) {
#pragma unroll
      for (int at = 0; at < width; ++at) {
        const uint32_t own = flags >> 4 * at & 15;
        if (own == has_strays) sums[at] = with_strays(pass, first + at, sums[at]);
        if ((own & ~has_strays) != 0) sums[at] = float_sum::of_special(own & ~has_strays);
      }
    }
    if (first + width > places || !try_store_quickly<value>(work.finish, pass.first + first, sums, 1))
      finish_open_places(work, pass, first, smaller(first + width, places));
  }
}

// A thread asks for several bins' words before it uses any.
template <class Total>
__device__ __forceinline__ void finish_words(const job& work, const direct_words<Total>& pass,
                                             uint32_t places) {
  constexpr int in_flight = 4;
  const direct_arrays& arrays = pass.arrays;
  if constexpr (is_float_sum<Total>) {
    if (arrays.plan.stores_vectors && pass.layout.counted == 0 && has_finite_words(pass))
      return finish_in_vectors(work, pass, places);
  }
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

}  // namespace samebits::detail::cuda

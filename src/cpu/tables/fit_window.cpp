// Chooses the bits that the digits of a float sum cover, from a sample of its values.
#include <algorithm>

#include "core/read_element.hpp"
#include "cpu/tables/thread_table.hpp"

namespace samebits::detail::cpu {
namespace {

// A digit then takes 2^20 values between two looks at how full it is.
constexpr int float_digit_bits = 42;
// Above 2^this, splitting a value or rounding an entry could overflow.
constexpr int highest_top = 960;

using sampled_exponents = std::array<int, cpu_tuned.most_samples>;

// Each sampled value that is finite and not zero is a multiple of 2^bottom, and less than 2^top.
struct sample {
  sampled_exponents tops;
  sampled_exponents bottoms;
  int count = 0;
  int specials = 0;
};

template <class Total>
void take_sample(const job& work, sample& found) {
  const int64_t elements = work.shape.elements();
  const int64_t slices = work.terms.gather.slices.present ? work.terms.gather.limit : work.shape.length;
  const int64_t wanted = std::min(elements, std::clamp(elements / cpu_tuned.elements_per_sample,
                                                       cpu_tuned.least_samples, cpu_tuned.most_samples));
  for (int64_t number = 1; number <= wanted && slices > 0; ++number) {
    // Steps of the golden ratio spread evenly, and fall in with no period of the data.
    const uint64_t fraction = number * 0x9e3779b97f4a7c15U;
    element_place place = place_of(work.shape, static_cast<int64_t>(uint128_t{fraction} * elements >> 64));
    if (place.along >= slices) place.along %= slices;
    const float_parts parts =
        Total::parts_of(take_term<Total>(work, load_at(work.terms.values, place), {place, 0}));
    if (parts.special != 0 && (parts.special != saw_nan || !work.terms.skip_nan)) ++found.specials;
    if (parts.mantissa == 0) continue;
    const int exponent = parts.position + Total::unit_exponent;
    found.tops[found.count] = exponent + bit_width(parts.mantissa);
    found.bottoms[found.count++] = exponent + lowest_set_bit(parts.mantissa);
  }
}

int ranked(sampled_exponents& exponents, int count, int rank) {
  if (rank == 0) return *std::min_element(exponents.begin(), exponents.begin() + count);
  std::nth_element(exponents.begin(), exponents.begin() + rank, exponents.begin() + count);
  return exponents[rank];
}

template <class Total>
sum_window window_for(sample& found) {
  const int count = found.count;
  int top = count > 0 ? *std::max_element(found.tops.begin(), found.tops.begin() + count) : 0;
  // Most data has a few values close to zero, which are not worth another digit.
  const int bottom =
      count > 0 ? ranked(found.bottoms, count, count / cpu_tuned.samples_per_outlier) : -Total::precision;

  int digits = 1;
  while (digits < max_entry_digits && top - bottom + cpu_tuned.spare_window_bits > digits * float_digit_bits)
    digits *= 2;
  const int bits = digits * float_digit_bits;
  if (top - bottom > bits) {
    top = ranked(found.tops, count, count / 2) + (bits - Total::precision) / 2;
  } else {
    // Values stray further below their usual size than above it.
    top += (bits - (top - bottom)) / 3;
  }
  return {digits, float_digit_bits, std::max(std::min(top, highest_top) - bits, Total::unit_exponent)};
}

}  // namespace

std::optional<sum_window> fit_window(const job& work) {
  return with_total(work.total.kind, [&]<class Total>(Total) -> std::optional<sum_window> {
    if constexpr (is_float_sum<Total>) {
      sample found;
      take_sample<Total>(work, found);
      const sum_window window = window_for<Total>(found);
      const bool is_awkward =
          window.digits > 2 || found.specials > found.count / cpu_tuned.samples_per_special;
      return is_awkward && rounds_float_sums(work) ? std::nullopt : std::optional(window);
    } else {
      const bool is_wide = size_of(work.terms.values.type) == 8 || work.adds_pairs();
      return sum_window{is_sum<Total> && is_wide ? 2 : 1, limb_bits, 0};
    }
  });
}

}  // namespace samebits::detail::cpu

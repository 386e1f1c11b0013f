#include "cpu/cell_format.hpp"

#include <algorithm>

#include "core/read_element.hpp"

namespace samebits::detail::cpu {
namespace {

// A lane then takes 2^20 values between two looks at how full it is.
constexpr int float_lane_bits = 42;
// Above 2^this, splitting a value or rounding a cell could overflow.
constexpr int highest_top = 1000;
constexpr int least_samples = 32;
constexpr int most_samples = 512;
// A window should reach this much further than the sample does.
constexpr int spare_bits = 6;

// Each sampled value that is finite and not zero is a multiple of 2^bottom, and less than 2^top.
struct sample {
  std::array<int, most_samples> tops;
  std::array<int, most_samples> bottoms;
  int count = 0;
};

template <class Operation>
void take_sample(const job& work, sample& found) {
  const int64_t elements = work.shape.elements();
  const int64_t slices = work.values.gather.present ? work.values.gather_limit : work.shape.length;
  const int64_t wanted = std::min(elements, std::clamp<int64_t>(elements / 256, least_samples, most_samples));
  for (int64_t number = 1; number <= wanted && slices > 0; ++number) {
    // Steps of the golden ratio spread evenly, and fall in with no period of the data.
    const uint64_t fraction = number * 0x9e3779b97f4a7c15U;
    element_place place = place_of(work.shape, static_cast<int64_t>(uint128_t{fraction} * elements >> 64));
    if (place.along >= slices) place.along %= slices;
    const float_parts parts =
        Operation::parts_of(Operation::take(work, load_at(work.values.source, place), {place, 0}));
    if (parts.mantissa == 0) continue;
    const int exponent = parts.position + Operation::unit_exponent;
    found.tops[found.count] = exponent + bit_width(parts.mantissa);
    found.bottoms[found.count++] = exponent + lowest_set_bit(parts.mantissa);
  }
}

int ranked(std::array<int, most_samples>& exponents, int count, int rank) {
  if (rank == 0) return *std::min_element(exponents.begin(), exponents.begin() + count);
  std::nth_element(exponents.begin(), exponents.begin() + rank, exponents.begin() + count);
  return exponents[rank];
}

template <class Operation>
sum_window window_from_sample(const job& work) {
  sample found;
  take_sample<Operation>(work, found);
  const int count = found.count;
  int top = count > 0 ? *std::max_element(found.tops.begin(), found.tops.begin() + count) : 0;
  // Most data has a few values close to zero, which are not worth another lane.
  const int bottom = count > 0 ? ranked(found.bottoms, count, count / 64) : -Operation::precision;

  int lanes = 1;
  while (lanes < max_cell_lanes && top - bottom + spare_bits > lanes * float_lane_bits) lanes *= 2;
  const int bits = lanes * float_lane_bits;
  if (top - bottom > bits) {
    top = ranked(found.tops, count, count / 2) + (bits - Operation::precision) / 2;
  } else {
    // Values stray further below their usual size than above it.
    top += (bits - (top - bottom)) / 3;
  }
  return {lanes, float_lane_bits, std::max(std::min(top, highest_top) - bits, Operation::unit_exponent)};
}

}  // namespace

cell_format format_for(const job& work) {
  return with_operation(work.bins_of, [&]<class Operation>(Operation) -> cell_format {
    if constexpr (is_float_sum<Operation>) {
      return {combine::add, window_from_sample<Operation>(work), Operation::unit_exponent,
              Operation::full_range};
    } else if constexpr (is_sum<Operation>) {
      const bool is_wide = size_of(work.values.source.type) == 8 || work.values.take == transform::add;
      return {combine::add, {is_wide ? 2 : 1, limb_bits, 0}, 0, Operation::full_range};
    } else if constexpr (is_fold<Operation>) {
      return {static_cast<combine>(work.values.code.how)};
    } else {
      return {};
    }
  });
}

}  // namespace samebits::detail::cpu

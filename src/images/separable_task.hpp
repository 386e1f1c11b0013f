// A weighted scatter whose geometry is a product of one for each axis, as in resizing, pooling and padding.
// Each place can then list its own terms, so nothing is grouped and nothing is shared.
#pragma once

#include "core/fast_divisor.hpp"
#include "images/product_sum.hpp"

namespace samebits::detail {

// A `tap_table` of images.hpp.
template <class Weight>
struct axis_taps {
  // Null for an axis that the arrays lack.
  const int32_t* starts = nullptr;
  const int32_t* sources = nullptr;
  const Weight* weights = nullptr;
  fast_divisor places;
  // The values' stride, in elements.
  uint32_t step = 0;

  // Calls visit(offset, weight).
  template <class Visit>
  SAMEBITS_INLINE void for_each(uint32_t place, const Visit& visit) const {
    const bool is_there = starts != nullptr;
    const int32_t end = is_there ? starts[place + 1] : 1;
    SAMEBITS_NO_UNROLL
    for (int32_t tap = is_there ? starts[place] : 0; tap < end; ++tap)
      visit(is_there ? sources[tap] * step : 0, is_there ? weights[tap] : 1);
  }
};

// The arrays are dense: outer x three axes x inner. An item is one place in a few channels, which share
// its taps. They lie along inner, or along outer if inner is 1.
template <class Stored>
struct separable_task {
  using weight = weight_of<Stored>;
  static constexpr uint32_t channels_per_step = 4;

  const Stored* values;
  Stored* out;
  axis_taps<weight> axes[3];
  uint32_t outer;
  uint32_t inner;
  fast_divisor inner_steps;
  // The elements for each of outer.
  int64_t values_block;
  int64_t out_block;

  SAMEBITS_INLINE void operator()(int64_t step) const {
    auto number = static_cast<uint32_t>(step);
    const uint32_t first_inner = inner_steps.split(number) * channels_per_step;
    const uint32_t x = axes[2].places.split(number);
    const uint32_t y = axes[1].places.split(number);
    const uint32_t z = axes[0].places.split(number);
    const bool along_outer = inner == 1;
    const uint32_t first_outer = along_outer ? number * channels_per_step : number;
    const uint32_t last =
        smaller(channels_per_step, along_outer ? outer - first_outer : inner - first_inner) - 1;

    const Stored* from[channels_per_step];
    for (uint32_t channel = 0; channel < channels_per_step; ++channel) {
      const uint32_t taken = smaller(channel, last);
      from[channel] =
          values + first_outer * values_block + first_inner + taken * (along_outer ? values_block : 1);
    }
    bounded_product_sum<Stored> sums[channels_per_step];
    for_each_term(z, y, x, [&](uint32_t offset, double factor) {
      for (uint32_t channel = 0; channel < channels_per_step; ++channel)
        sums[channel].add(factor, static_cast<weight>(from[channel][offset]));
    });

    const uint32_t place = (z * axes[1].places.value() + y) * axes[2].places.value() + x;
    Stored* const to = out + first_outer * out_block + (place * inner + first_inner);
    for (uint32_t channel = 0; channel < channels_per_step; ++channel) {
      if (channel > last) continue;
      Stored result;
      if (!sums[channel].try_round(result)) result = in_limbs(from[channel], z, y, x);
      to[channel * (along_outer ? out_block : 1)] = result;
    }
  }

 private:
  template <class Visit>
  SAMEBITS_INLINE void for_each_term(uint32_t z, uint32_t y, uint32_t x, const Visit& visit) const {
    axes[0].for_each(z, [&](uint32_t plane, weight of_plane) {
      axes[1].for_each(y, [&](uint32_t line, weight of_line) {
        const weight of_both = of_plane * of_line;
        axes[2].for_each(x,
                         [&](uint32_t column, weight own) { visit(plane + line + column, of_both * own); });
      });
    });
  }

  SAMEBITS_NOINLINE Stored in_limbs(const Stored* from, uint32_t z, uint32_t y, uint32_t x) const {
    exact_product_sum sum;
    for_each_term(
        z, y, x, [&](uint32_t offset, double factor) { sum.add(factor, static_cast<weight>(from[offset])); });
    return sum.rounded<Stored>();
  }
};

}  // namespace samebits::detail

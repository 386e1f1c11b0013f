// What the cells of a job's tables are made of.
#pragma once

#include "cpu/simd/kernels.hpp"

namespace samebits::detail::cpu {

struct cell_format {
  combine how = combine::count;
  // Only sums have more than one lane.
  sum_window window;
  // The scale and number of a sum's limbs, which take what does not fit its window.
  int unit_exponent = 0;
  int limbs = 0;

  // Where a lane's units lie among the limbs' bits.
  int position_of(int lane) const { return window.exponent + lane * window.lane_bits - unit_exponent; }
};

// A float sum's window is fitted to a sample of the values. A poor fit costs time, and changes no result.
cell_format format_for(const job& work);

}  // namespace samebits::detail::cpu

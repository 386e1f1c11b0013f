// What the entries of a job's tables are made of.
#pragma once

#include "cpu/simd/kernels.hpp"

namespace samebits::detail::cpu {

struct entry_format {
  combine how = combine::count;
  // Only sums have more than one digit.
  sum_window window;
  // The scale and number of a sum's limbs, which take what does not fit its window.
  int unit_exponent = 0;
  int limbs = 0;
  // Entries are enclosed sums in place of digits, and limbs take the bins that those leave open.
  bool encloses = false;

  // Where a digit's units lie among the limbs' bits.
  int position_of(int digit) const { return window.exponent + digit * window.digit_bits - unit_exponent; }
};

// A float sum's window is fitted to a sample of the values. A poor fit costs time, and changes no result.
entry_format format_for(const job& work);

}  // namespace samebits::detail::cpu

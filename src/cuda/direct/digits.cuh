// From a term to the digits that a pass's words take.
#pragma once

#include "cuda/direct/sample.cuh"

namespace samebits::detail::cuda {

__device__ __forceinline__ float_parts parts_of_integer(int64_t term, bool is_unsigned) {
  const bool negative = term < 0 && !is_unsigned;
  return {negative ? 0 - static_cast<uint64_t>(term) : static_cast<uint64_t>(term), 0, negative, 0};
}

// A term's bits from a position up, with its sign.
__device__ __forceinline__ uint64_t digit_of(const float_parts& parts, int position, int digit_bits) {
  const int shift = parts.position - position;
  const uint64_t moved = shift >= 0    ? parts.mantissa << smaller(shift, 63)
                         : shift > -64 ? parts.mantissa >> -shift
                                       : 0;
  const uint64_t digit = moved & ((uint64_t{1} << digit_bits) - 1);
  return parts.negative ? 0 - digit : digit;
}

// Cuts a float into digits from the top down, as Rump, Ogita and Oishi's ExtractScalar does. Adding 1.5 *
// 2^52 of a digit's units rounds the float to whole units, and leaves their number in the low bits of the
// sum. The remainder is exact, and goes on to the next digit.
template <class Total>
class digit_cutter {
 public:
  __device__ __forceinline__ explicit digit_cutter(const direct_words<Total>& pass) {
    if constexpr (is_float_sum<Total>) {
      // Above this, 2^53 units might overflow.
      constexpr int highest_exponent = 960;
      const int lowest = pass.layout.bottom + Total::unit_exponent;
      const int bits = pass.arrays.plan.digit_bits;
      digits_ =
          smaller(pass.layout.digits, larger(0, highest_exponent - lowest) / bits & -side_by_side<Total>);
      limit_ = digits_ > 0 ? power_of_two(lowest + digits_ * bits) : power_of_two(Total::unit_exponent);
      rounder_ = static_cast<uint32_t>(1023 + 52 + lowest) << 20 | 1 << 19;
      rounder_step_ = bits << 20;
    }
  }

  __device__ __forceinline__ int digits() const { return digits_; }
  __device__ __forceinline__ bool can_cut(double term) const { return fabs(term) < limit_; }

  // Takes one digit out of `rest`, from which all higher digits must have been cut.
  __device__ __forceinline__ uint64_t cut(double& rest, int digit) const {
    const double rounder = __hiloint2double(static_cast<int>(rounder_ + digit * rounder_step_), 0);
    const double rounded = __dadd_rn(rest, rounder);
    rest = __dsub_rn(rest, __dsub_rn(rounded, rounder));
    return bit_cast<uint64_t>(rounded) - bit_cast<uint64_t>(rounder);
  }

 private:
  int digits_ = 0;
  double limit_ = 0;
  // The high 32 bits of the constant that rounds to digit 0, and what each further digit adds to them.
  uint32_t rounder_ = 0;
  uint32_t rounder_step_ = 0;
};

// Adds a finite term that is too large to cut, or the remainder below the lowest digit. Digits that the
// layout lacks become strays.
template <class Total>
__device__ __noinline__ void add_rare_term(direct_words<Total> pass, uint32_t place,
                                           typename Total::value term) {
  const float_parts parts = Total::parts_of(term);
  const int digit_bits = pass.arrays.plan.digit_bits;
  direct_state& state = *pass.arrays.state;
  const int offset = parts.position - pass.layout.bottom;
#pragma unroll 1
  for (int digit = (offset < 0 ? offset - digit_bits + 1 : offset) / digit_bits;
       pass.position_of(digit) < parts.position + Total::precision; ++digit) {
    const uint64_t amount = digit_of(parts, pass.position_of(digit), digit_bits);
    if (amount == 0) continue;
    if (digit >= 0 && digit < pass.layout.digits) {
      atomic_add_64(pass.word(place, digit), amount);
      continue;
    }
    atomic_fold<uint32_t>(fold::max, digit < 0 ? &state.farthest_below : &state.farthest_above,
                          digit < 0 ? -digit : digit + 1 - pass.layout.digits);
    if (*static_cast<volatile uint32_t*>(&state.strays_overflowed) != 0) return;
    uint64_t* const word = pass.stray_word(place, digit, true);
    word != nullptr ? atomic_add_64(word, amount)
                    : static_cast<void>(atomicExch(&state.strays_overflowed, 1));
    pass.flag(place, has_strays);
  }
}

}  // namespace samebits::detail::cuda

// Division by a number that many threads share, as a multiplication and a shift.
#pragma once

#include "samebits/detail/bits.hpp"

namespace samebits::detail {

// For divisors from 1 to 2^31 - 1, and dividends below 2^31.
class fast_divisor {
 public:
  fast_divisor() = default;
  explicit fast_divisor(int64_t divisor)
      : divisor_(static_cast<uint32_t>(divisor)),
        shift_(bit_width(divisor_ - 1)),
        factor_(static_cast<uint32_t>((((uint64_t{1} << shift_) - divisor_) << 32) / divisor_ + 1)) {}

  SAMEBITS_INLINE uint32_t value() const { return divisor_; }

  SAMEBITS_INLINE uint32_t quotient(uint32_t dividend) const {
    return (static_cast<uint32_t>(uint64_t{dividend} * factor_ >> 32) + dividend) >> shift_;
  }

  // Returns the remainder, and leaves the quotient in `number`.
  SAMEBITS_INLINE uint32_t split(uint32_t& number) const {
    const uint32_t dividend = number;
    number = quotient(dividend);
    return dividend - number * divisor_;
  }

 private:
  uint32_t divisor_ = 1;
  int shift_ = 0;
  uint32_t factor_ = 1;
};

}  // namespace samebits::detail

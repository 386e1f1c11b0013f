// From float32 or float64 to a float type that is known when compiling.
#pragma once

#include <cmath>

#include "samebits/dtype.hpp"

namespace samebits::detail {

template <class Stored>
using bits_of = std::conditional_t<sizeof(Stored) == 8, uint64_t,
                                   std::conditional_t<sizeof(Stored) == 4, uint32_t, std::uint16_t>>;

template <class Stored>
SAMEBITS_INLINE Stored float_of_bits(uint64_t bits) {
  return bit_cast<Stored>(static_cast<bits_of<Stored>>(bits));
}

template <class Stored>
SAMEBITS_INLINE Stored nearest_number(double number) {
#ifdef __CUDA_ARCH__
  if constexpr (is_float16<Stored>) return bit_cast<Stored>(__half_as_ushort(__double2half(number)));
  if constexpr (is_bfloat16<Stored>) return bit_cast<Stored>(__nv_bfloat16_raw(__double2bfloat16(number)).x);
#endif
  return static_cast<Stored>(number);
}

template <class Stored>
SAMEBITS_INLINE Stored nearest_number(float number) {
#ifdef __CUDA_ARCH__
  if constexpr (is_float16<Stored>) return bit_cast<Stored>(__half_as_ushort(__float2half_rn(number)));
  if constexpr (is_bfloat16<Stored>)
    return bit_cast<Stored>(__nv_bfloat16_raw(__float2bfloat16_rn(number)).x);
#endif
  return static_cast<Stored>(number);
}

// Any NaN becomes the canonical one.
template <class Stored, class Real>
SAMEBITS_INLINE bits_of<Stored> nearest_bits(Real number) {
  constexpr auto nan = static_cast<bits_of<Stored>>(format_of(dtype_of<Stored>).canonical_nan());
  const auto bits = bit_cast<bits_of<Stored>>(nearest_number<Stored>(number));
  return std::isnan(number) ? nan : bits;
}

template <class Stored>
SAMEBITS_INLINE Stored nearest_float(double number) {
  return bit_cast<Stored>(nearest_bits<Stored>(number));
}

}  // namespace samebits::detail

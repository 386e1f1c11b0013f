// Elements whose type is known only at run time, carried as their bits in the low end of a uint64_t.
#pragma once

#include <cstddef>

#include "samebits/dtype.hpp"

namespace samebits::detail {

// Calls visit(Word{}) with the unsigned type of `bytes` bytes.
template <class Visit>
SAMEBITS_INLINE decltype(auto) with_word_of_size(int bytes, Visit&& visit) {
  if (bytes == 4) return visit(uint32_t{});
  if (bytes == 8) return visit(uint64_t{});
  if (bytes == 2) return visit(std::uint16_t{});
  return visit(std::uint8_t{});
}

template <class Word>
SAMEBITS_INLINE Word load_word(const std::byte* address) {
#ifdef __CUDA_ARCH__
  return *reinterpret_cast<const Word*>(address);
#else
  Word word;
  memcpy(&word, address, sizeof(word));
  return word;
#endif
}

SAMEBITS_INLINE uint64_t load_bits(const std::byte* address, dtype type, bool aligned = true) {
  const int bytes = size_of(type);
  if (aligned) {
    return with_word_of_size(bytes, [&]<class Word>(Word) -> uint64_t { return load_word<Word>(address); });
  }
  uint64_t bits = 0;
  SAMEBITS_NO_UNROLL
  for (int at = bytes - 1; at >= 0; --at) bits = bits << 8 | static_cast<uint64_t>(address[at]);
  return bits;
}

SAMEBITS_INLINE void store_bits(std::byte* address, dtype type, uint64_t bits, bool aligned = true) {
  const int bytes = size_of(type);
  if (aligned) {
    with_word_of_size(bytes, [&]<class Word>(Word) {
#ifdef __CUDA_ARCH__
      *reinterpret_cast<Word*>(address) = static_cast<Word>(bits);
#else
      memcpy(address, &bits, sizeof(Word));
#endif
    });
    return;
  }
  SAMEBITS_NO_UNROLL
  for (int at = 0; at < bytes; ++at) address[at] = static_cast<std::byte>(bits >> (8 * at));
}

// All the bits that a value of the type uses.
SAMEBITS_INLINE uint64_t mask_of(dtype type) {
  return type == dtype::boolean ? 1 : ~uint64_t{0} >> (64 - 8 * size_of(type));
}

SAMEBITS_INLINE uint64_t sign_bit_of(dtype type) {
  return is_float(type) || is_signed_integer(type) ? uint64_t{1} << (8 * size_of(type) - 1) : 0;
}

SAMEBITS_INLINE bool is_nan(uint64_t bits, dtype type) {
  return is_float(type) && format_of(type).is_nan(bits);
}

// For integers and bool. A uint64 keeps its bits.
SAMEBITS_INLINE int64_t widen_integer(uint64_t bits, dtype type) {
  if (type == dtype::boolean) return bits != 0 ? 1 : 0;
  const uint64_t sign = sign_bit_of(type);
  return static_cast<int64_t>((bits ^ sign) - sign);
}

SAMEBITS_INLINE int128_t integer_value(uint64_t bits, dtype type) {
  return type == dtype::uint64 ? int128_t{bits} : int128_t{widen_integer(bits, type)};
}

// For float16, bfloat16 and float32.
SAMEBITS_INLINE float widen_float(uint64_t bits, dtype type) {
  if (type == dtype::float32) return bit_cast<float>(static_cast<uint32_t>(bits));
  const auto half = static_cast<std::uint16_t>(bits);
  return type == dtype::float16 ? widen_float16(half) : widen_bfloat16(half);
}

// For any type. Integers past 2^53 round.
SAMEBITS_INLINE double to_double(uint64_t bits, dtype type) {
  if (type == dtype::float64) return bit_cast<double>(bits);
  if (is_float(type)) return widen_float(bits, type);
  return type == dtype::uint64 ? static_cast<double>(bits) : static_cast<double>(widen_integer(bits, type));
}

// `fits` is false only for an integer type, when the number is not one of its values.
struct converted {
  uint64_t bits;
  bool fits;
};

SAMEBITS_HOST_DEVICE inline converted to_integer(const leading_bits& number, dtype type) {
  if (number.magnitude == 0) return {0, true};
  const int width = 128 - leading_zeros(number.magnitude) + number.exponent;
  if (number.inexact || width > 64 || width < 1) return {0, false};
  const bool whole = number.exponent >= 0 || number.magnitude << (128 + number.exponent) == 0;
  const auto magnitude = static_cast<uint64_t>(number.exponent >= 0 ? number.magnitude << number.exponent
                                                                    : number.magnitude >> -number.exponent);
  const uint64_t most = number.negative ? sign_bit_of(type) : mask_of(type) ^ sign_bit_of(type);
  return {(number.negative ? 0 - magnitude : magnitude) & mask_of(type), whole && magnitude <= most};
}

SAMEBITS_INLINE converted to_type(const leading_bits& number, dtype type) {
  return is_float(type) ? converted{round_to(format_of(type), number), true} : to_integer(number, type);
}

// Rounds once to a float type, and is exact or does not fit for an integer type.
SAMEBITS_HOST_DEVICE inline converted convert(uint64_t bits, dtype from, dtype to) {
  if (!is_float(from)) return to_type(leading_bits_of(integer_value(bits, from), 0), to);
  const float_format format = format_of(from);
  if (is_float(to)) return {convert_float(bits, format, format_of(to)), true};
  const float_parts parts = take_apart(bits, format);
  if (parts.special != 0) return {0, false};
  return to_integer({parts.mantissa, parts.position + format.unit_exponent(), parts.negative, false}, to);
}

// For a number that is not NaN, and a float type.
SAMEBITS_INLINE uint64_t nearest_of_type(double number, dtype type) {
  if (type == dtype::float32) return bit_cast<uint32_t>(static_cast<float>(number));
  const auto bits = bit_cast<uint64_t>(number);
  return type == dtype::float64 ? bits : convert_float(bits, float64_format(), format_of(type));
}

// a + b in their type: a float rounds, with the canonical NaN, and an integer may not fit.
SAMEBITS_HOST_DEVICE inline converted add_in_type(uint64_t a, uint64_t b, dtype type) {
  if (!is_float(type))
    return to_integer(leading_bits_of(integer_value(a, type) + integer_value(b, type), 0), type);
  if (type == dtype::float64) {
    const auto bits = bit_cast<uint64_t>(bit_cast<double>(a) + bit_cast<double>(b));
    return {is_nan(bits, type) ? float64_format().canonical_nan() : bits, true};
  }
  // float32 has over twice the digits of the 16-bit types, so rounding to it first changes no sum.
  const uint64_t bits = bit_cast<uint32_t>(widen_float(a, type) + widen_float(b, type));
  if (type == dtype::float32) return {is_nan(bits, type) ? float32_format().canonical_nan() : bits, true};
  return {convert_float(bits, float32_format(), format_of(type)), true};
}

}  // namespace samebits::detail

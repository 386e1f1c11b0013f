// Element types, as a value that can be chosen at run time.
#pragma once

#if __cplusplus < 202002L
#error "samebits' calls on whole arrays need C++20: compile with -std=c++20"
#endif

#include <string_view>

#include "samebits/half.hpp"

namespace samebits {

// Two of the names are also types, on purpose.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
enum class dtype : std::uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
};
#pragma GCC diagnostic pop

namespace detail {

template <class T>
concept element = (std::is_arithmetic_v<T> && sizeof(T) <= 8) || is_float16<T> || is_bfloat16<T>;

template <element T>
constexpr dtype find_dtype() {
  if constexpr (std::is_same_v<T, bool>) {
    return dtype::boolean;
  } else if constexpr (std::is_integral_v<T>) {
    constexpr int step = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return static_cast<dtype>(static_cast<int>(std::is_signed_v<T> ? dtype::int8 : dtype::uint8) + step);
  } else if constexpr (sizeof(T) == 2) {
    return is_float16<T> ? dtype::float16 : dtype::bfloat16;
  } else {
    return sizeof(T) == 4 ? dtype::float32 : dtype::float64;
  }
}

SAMEBITS_INLINE constexpr bool is_float(dtype type) { return type >= dtype::float16; }
SAMEBITS_INLINE constexpr bool is_signed_integer(dtype type) {
  return type >= dtype::int8 && type <= dtype::int64;
}
SAMEBITS_INLINE constexpr bool is_unsigned_integer(dtype type) {
  return type >= dtype::uint8 && type <= dtype::uint64;
}

SAMEBITS_INLINE constexpr float_format format_of(dtype type) {
  if (type == dtype::float64) return float64_format();
  if (type == dtype::float32) return float32_format();
  return type == dtype::float16 ? float16_format() : bfloat16_format();
}

}  // namespace detail

template <class T>
inline constexpr dtype dtype_of = detail::find_dtype<std::remove_cv_t<T>>();

// Bytes per element.
SAMEBITS_INLINE constexpr int size_of(dtype type) {
  // One hexadecimal digit per type, the first type lowest: device code cannot index a constant table.
  return static_cast<int>(0x8422'8421'8421'1ULL >> (4 * static_cast<int>(type)) & 15);
}

// NumPy's name for the type.
constexpr std::string_view name_of(dtype type) {
  constexpr std::string_view names[] = {"bool",     "int8",    "int16",  "int32",  "int64",
                                        "uint8",    "uint16",  "uint32", "uint64", "float16",
                                        "bfloat16", "float32", "float64"};
  return names[static_cast<int>(type)];
}

}  // namespace samebits

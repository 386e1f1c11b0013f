// What the header-only interface needs to know about a type.
#pragma once

#include "samebits/detail/float_vector.hpp"
#include "samebits/half.hpp"

namespace samebits::detail::atomics {

template <class T>
inline constexpr bool is_half = is_float16<T> || is_bfloat16<T>;
template <class T>
inline constexpr bool is_float = is_half<T> || std::is_same_v<T, float> || std::is_same_v<T, double>;
template <class T>
inline constexpr bool is_integer = std::is_integral_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 8;
template <class T>
inline constexpr bool is_number = is_integer<T> || is_float<T>;
// It holds two to four floats of one type, and nothing else.
template <class T, class Part = typename parts_of<T>::part>
inline constexpr bool has_float_parts = is_float<Part> && sizeof(T) == parts_of<T>::count * sizeof(Part);

// The two parts of a complex number can be added apart, but not multiplied or compared.
template <class T>
inline constexpr bool is_vector = has_float_parts<T>&& coordinates_of<T>::count != 0;

// One instruction can swap it whole.
template <class T>
inline constexpr bool fits_word = sizeof(T) <= 16 && alignof(T) == sizeof(T) &&
                                  (is_half<T> || has_float_parts<T> || std::is_trivially_copyable_v<T>);

struct alignas(16) double_word {
  unsigned long long low;
  unsigned long long high;

  SAMEBITS_INLINE bool operator==(double_word other) const { return low == other.low && high == other.high; }
};

// The 64-bit type is spelled as CUDA's built-in functions spell it.
template <class T>
using bits_type =
    std::conditional_t<sizeof(T) == 1, std::uint8_t,
                       std::conditional_t<sizeof(T) == 2, std::uint16_t,
                                          std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>>>;

template <class T>
using signed_word_type = std::conditional_t<sizeof(T) <= 4, int, long long>;

// The narrowest word that a GPU has atomic instructions for.
template <class T>
using word_type = std::conditional_t<sizeof(T) <= 4, unsigned, unsigned long long>;

template <class T, bool = has_float_parts<T>>
struct own {
  using other = std::conditional_t<std::is_arithmetic_v<T>, T, bits_type<T>>;
  using type =
      std::conditional_t<is_float16<T>, float16, std::conditional_t<is_bfloat16<T>, bfloat16, other>>;
};

template <class T>
struct own<T, true> {
  using type = float_vector<typename own<typename parts_of<T>::part>::type, parts_of<T>::count, alignof(T)>;
};

// The built-in or samebits type that stands for a caller's T. Public calls change to it at once, by qualified
// names, so that argument-dependent lookup never finds a function of std:: or of the caller in place of ours.
template <class T>
using own_type = typename own<T>::type;

template <class T>
SAMEBITS_INLINE own_type<T> own_value(const T& value) {
  return detail::bit_cast<own_type<T>>(value);
}

template <class T>
SAMEBITS_INLINE own_type<T>* own_place(const T* target) {
  return reinterpret_cast<own_type<T>*>(const_cast<T*>(target));
}

// The same for loads, stores and swaps, which never look inside a value.
template <class T>
using whole_type = std::conditional_t<sizeof(T) == 16, double_word, own_type<T>>;

template <class T>
SAMEBITS_INLINE whole_type<T> whole_value(const T& value) {
  return detail::bit_cast<whole_type<T>>(value);
}

template <class T>
SAMEBITS_INLINE whole_type<T>* whole_place(const T* target) {
  return reinterpret_cast<whole_type<T>*>(const_cast<T*>(target));
}

template <class T>
SAMEBITS_INLINE bits_type<T> bits_of(T value) {
  return bit_cast<bits_type<T>>(value);
}

template <class T>
SAMEBITS_INLINE T from_bits(uint64_t bits) {
  return bit_cast<T>(static_cast<bits_type<T>>(bits));
}

template <class T>
SAMEBITS_INLINE constexpr float_format format_of() {
  if constexpr (is_float16<T>) {
    return float16_format();
  } else if constexpr (is_bfloat16<T>) {
    return bfloat16_format();
  } else {
    return limb_scale<T>::format();
  }
}

template <class T>
SAMEBITS_INLINE bool is_nan(T value) {
  if constexpr (is_float<T>) {
    return format_of<T>().is_nan(bits_of(value));
  } else {
    return false;
  }
}

// cell.hpp makes this true for the cells.
template <class T>
inline constexpr bool is_cell = false;

template <class T>
inline constexpr bool is_index = std::is_integral_v<T>;

template <class T>
struct identity {
  using type = T;
};

// A parameter that has no say in what T is.
template <class T>
using undeduced = typename identity<T>::type;

// float16 and bfloat16 convert only explicitly, yet `atomic_add(&cell, 1)` should work as it does on a float.
template <class Half>
struct half_operand : Half {
  SAMEBITS_INLINE half_operand(Half value) : Half(value) {}
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  SAMEBITS_INLINE half_operand(Number value) : Half(value) {}
};

}  // namespace samebits::detail::atomics

namespace samebits::detail {

// A parameter that takes any number and converts it to T, so that only the target decides the type.
template <class T>
using operand_of = std::conditional_t<std::is_same_v<T, float16> || std::is_same_v<T, bfloat16>,
                                      atomics::half_operand<T>, T>;

// Leaves a call on a cell to the overloads in cell.hpp.
template <class T>
using unless_cell = std::enable_if_t<!atomics::is_cell<T>>;

}  // namespace samebits::detail

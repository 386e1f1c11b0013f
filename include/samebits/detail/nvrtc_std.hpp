// The little of the standard library that the kernel headers use. NVRTC has none, and its callers often give
// it no path to libcu++. Inside our namespace, this cannot clash with a std:: that a caller supplies.
#pragma once

namespace samebits::detail::std {

using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;
using size_t = decltype(sizeof(int));
using uintptr_t = size_t;

template <bool Condition, class Then, class Else>
struct conditional {
  using type = Then;
};
template <class Then, class Else>
struct conditional<false, Then, Else> {
  using type = Else;
};
template <bool Condition, class Then, class Else>
using conditional_t = typename conditional<Condition, Then, Else>::type;

template <bool Condition, class T>
struct enable_if {};
template <class T>
struct enable_if<true, T> {
  using type = T;
};
template <bool Condition, class T = void>
using enable_if_t = typename enable_if<Condition, T>::type;

template <class...>
using void_t = void;

template <class A, class B>
inline constexpr bool is_same_v = false;
template <class T>
inline constexpr bool is_same_v<T, T> = true;

template <class T, class... Choices>
inline constexpr bool is_one_of = (is_same_v<const volatile T, const volatile Choices> || ...);

template <class T>
inline constexpr bool is_integral_v =
    is_one_of<T, bool, char, wchar_t, char16_t, char32_t, signed char, short, int, long, long long,
              unsigned char, unsigned short, unsigned, unsigned long, unsigned long long>;
template <class T>
inline constexpr bool is_arithmetic_v = is_integral_v<T> || is_one_of<T, float, double>;

template <class T, bool = is_arithmetic_v<T>>
inline constexpr bool is_signed_v = false;
template <class T>
inline constexpr bool is_signed_v<T, true> = T(-1) < T(1);

template <class T>
inline constexpr bool is_const_v = is_same_v<T, const T>;
template <class T>
inline constexpr bool is_volatile_v = is_same_v<T, volatile T>;
template <class T>
inline constexpr bool is_trivially_copyable_v = __is_trivially_copyable(T);

}  // namespace samebits::detail::std

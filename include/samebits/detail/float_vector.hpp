// Values made of several floats: CUDA's vectors and every library's complex numbers. They are known by their
// members, so that none of their headers is needed.
#pragma once

#include "samebits/detail/config.hpp"

namespace samebits::detail::atomics {

// For expressions that are compiled but never run.
template <class T>
SAMEBITS_INLINE T* none() {
  return nullptr;
}

template <class Part, int Count, size_t Alignment>
struct alignas(Alignment) float_vector {
  using part = Part;
  static constexpr int count = Count;
  Part parts[Count];
};

template <class T>
inline constexpr bool is_float_vector = false;
template <class Part, int Count, size_t Alignment>
inline constexpr bool is_float_vector<float_vector<Part, Count, Alignment>> = true;

template <class Part, int Count>
struct listed_parts {
  using part = Part;
  static constexpr int count = Count;
};

template <class T, class = void>
inline constexpr bool has_z = false;
template <class T>
inline constexpr bool has_z<T, std::enable_if_t<std::is_same_v<decltype(T::x), decltype(T::z)>>> = true;

template <class T, class = void>
inline constexpr bool has_w = false;
template <class T>
inline constexpr bool has_w<T, std::enable_if_t<std::is_same_v<decltype(T::x), decltype(T::w)>>> = true;

template <class T, class = void>
struct coordinates_of : listed_parts<char, 0> {};
template <class T>
struct coordinates_of<T, std::enable_if_t<std::is_same_v<decltype(T::x), decltype(T::y)>>>
    : listed_parts<decltype(T::x), 2 + has_z<T> + has_w<T>> {};

template <class T, class = void>
struct parts_of : coordinates_of<T> {};
template <class T>
struct parts_of<T, std::void_t<typename T::value_type, decltype(none<const T>()->imag())>>
    : listed_parts<typename T::value_type, 2> {};

}  // namespace samebits::detail::atomics

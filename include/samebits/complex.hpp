// Sums, means and scatters of complex numbers. The real and the imaginary parts are reduced apart.
#pragma once

#include <complex>

#include "samebits/reduce.hpp"
#include "samebits/scatter.hpp"

namespace samebits {
namespace detail {

template <class Void>
class basic_complex_view {
  template <class T>
  static constexpr bool can_view = std::is_convertible_v<T*, Void*> &&
                                   (std::is_same_v<const T, const std::complex<float>> ||
                                    std::is_same_v<const T, const std::complex<double>>);

 public:
  // From the view of the real parts. Each imaginary part follows its real one.
  explicit basic_complex_view(const basic_view<Void>& real_parts) : parts_(with_both(real_parts)) {}

  // Row-major and dense.
  template <class T>
  requires can_view<T> basic_complex_view(T* data, const extents& shape)
      : parts_(data, dtype_of<typename T::value_type>, appended(shape, 2)) {}

  template <class T, std::integral Length>
  requires can_view<T> basic_complex_view(T* data, Length length)
      : basic_complex_view(data, extents{static_cast<std::int64_t>(length)}) {}

  template <std::ranges::contiguous_range Range>
  requires can_view<std::remove_reference_t<std::ranges::range_reference_t<Range>>> basic_complex_view(
      Range&& range)
      : basic_complex_view(std::ranges::data(range), {std::ranges::ssize(range)}) {}

  // An output of one element, with no axes.
  template <class T>
  requires std::is_pointer_v<T> && can_view<std::remove_pointer_t<T>> basic_complex_view(const T& element)
      : basic_complex_view(element, extents{}) {
    static_assert(!std::is_const_v<Void>,
                  "samebits: a pointer to an input needs a length: {pointer, length}");
  }

  int rank() const { return parts_.rank() - 1; }
  // With one more axis at the end, for the two parts.
  const basic_view<Void>& parts() const { return parts_; }

 private:
  static extents appended(extents numbers, std::int64_t last) {
    numbers.push_back(last);
    return numbers;
  }

  static basic_view<Void> with_both(const basic_view<Void>& real) {
    return {real.data(), real.type(), appended(real.shape(), 2),
            appended(real.strides(), size_of(real.type()))};
  }

  basic_view<Void> parts_;
};

}  // namespace detail

using complex_view = detail::basic_complex_view<const void>;
using mutable_complex_view = detail::basic_complex_view<void>;

// Weights are real.
void sum(const context& where, const complex_view& x, const mutable_complex_view& out,
         const reduce_options& options = {});
void mean(const context& where, const complex_view& x, const mutable_complex_view& out,
          const reduce_options& options = {});

// For reduction::sum and reduction::mean. `fill` goes to both parts.
void scatter(const context& where, const complex_view& values, const array_view& index,
             const mutable_complex_view& out, const scatter_options& options = {});
void scatter(const context& where, const complex_view& values, const grouping& index,
             const mutable_complex_view& out, const scatter_options& options = {});

}  // namespace samebits

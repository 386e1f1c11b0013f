// Sums of blocks of integers.
#include "cpu/simd/integer_kernels.hpp"
#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace samebits::detail::cpu::HWY_NAMESPACE {

// Calls visit(pointer, value_of), where value_of(element) is the number that an element stands for.
template <class Visit>
HWY_INLINE void with_narrow_integers(dtype type, const Visit& visit) {
  if (type == dtype::boolean)
    return visit(static_cast<const std::uint8_t*>(nullptr),
                 [](std::uint8_t byte) { return byte != 0 ? 1 : 0; });
  with_integers(nullptr, type, [&]<class T>(const T* typed) SAMEBITS_SIMD_LAMBDA {
    if constexpr (sizeof(T) < 8) visit(typed, std::identity{});
  });
}

// A type that holds the sum of 2^15 elements.
template <class T>
using partial_sum_of = std::conditional_t<sizeof(T) <= 2, int32_t, int64_t>;

HWY_INLINE uint64_t bias_of(dtype type) { return type == dtype::uint64 ? 0 : top_bit<uint64_t>; }

// Calls add(rows, number of them as a type) for four rows at a time, which saves trips to the sums.
template <class T, class Add>
HWY_INLINE void for_each_few_rows(const row_block& block, const Add& add) {
  const auto take = [&]<int Count>(int first, std::integral_constant<int, Count> count) SAMEBITS_SIMD_LAMBDA {
    std::array<const T*, Count> rows;
    for (int at = 0; at < Count; ++at) rows[at] = reinterpret_cast<const T*>(block.rows[first + at]);
    add(rows, count);
  };
  int row = 0;
  for (; row + 4 <= block.count; row += 4) take(row, std::integral_constant<int, 4>{});
  for (; row < block.count; ++row) take(row, std::integral_constant<int, 1>{});
}

inline void add_integer_rows(const row_block& block, dtype type, integer_sums sums) {
  const int width = block.width;
  if (size_of(type) == 8) {
    const uint64_t bias = bias_of(type);
    for_each_few_rows<uint64_t>(block, [&](auto rows, auto count) SAMEBITS_SIMD_LAMBDA {
#pragma GCC ivdep
      for (int at = 0; at < width; ++at) {
        uint64_t wrapped = 0;
        uint64_t upper = 0;
        for (int row = 0; row < count; ++row) {
          wrapped += rows[row][at];
          upper += (rows[row][at] ^ bias) >> 32;
        }
        sums.wrapped[at] += wrapped;
        sums.upper[at] += upper;
      }
    });
    return;
  }
  with_narrow_integers(type, [&]<class T>(const T* /*type*/, auto value_of) SAMEBITS_SIMD_LAMBDA {
    for_each_few_rows<T>(block, [&](auto rows, auto count) SAMEBITS_SIMD_LAMBDA {
#pragma GCC ivdep
      for (int at = 0; at < width; ++at) {
        partial_sum_of<T> sum = 0;
        for (int row = 0; row < count; ++row) sum += value_of(rows[row][at]);
        sums.wrapped[at] += static_cast<uint64_t>(int64_t{sum});
      }
    });
  });
}

// A line has at most 2^15 elements.
HWY_INLINE void add_integer_lines(const line_block& block, dtype type, integer_sums sums) {
  const int length = block.length;
  if (size_of(type) == 8) {
    const uint64_t bias = bias_of(type);
    for (int line = 0; line < block.count; ++line) {
      const auto* const values = reinterpret_cast<const uint64_t*>(block.first + line * block.stride);
      uint64_t wrapped = 0;
      uint64_t upper = 0;
      for (int at = 0; at < length; ++at) {
        wrapped += values[at];
        upper += (values[at] ^ bias) >> 32;
      }
      sums.wrapped[line] += wrapped;
      sums.upper[line] += upper;
    }
    return;
  }
  with_narrow_integers(type, [&]<class T>(const T* /*type*/, auto value_of) SAMEBITS_SIMD_LAMBDA {
    for (int line = 0; line < block.count; ++line) {
      const auto* const values = reinterpret_cast<const T*>(block.first + line * block.stride);
      partial_sum_of<T> sum = 0;
      for (int at = 0; at < length; ++at) sum += value_of(values[at]);
      sums.wrapped[line] += static_cast<uint64_t>(int64_t{sum});
    }
  });
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

// The backward pass of max pooling. Only windows that overlap can have one winner, so each window looks
// through its neighbours, and the first with a given winner adds the gradients of them all. Nothing is
// shared.
#pragma once

#include "core/bounds/product_sum.hpp"
#include "core/fast_divisor.hpp"

namespace samebits::detail {

// The arrays are dense. `values` and `winners` are outer x three axes x inner, and `out`, which starts as
// zeros, is outer x places x inner.
template <class Stored>
struct winners_task {
  const Stored* values;
  const int64_t* winners;
  Stored* out;
  fast_divisor lengths[3];
  fast_divisor inner;
  // Along each axis, windows that are further apart than this do not overlap.
  int32_t reaches[3];
  int64_t places;

  SAMEBITS_INLINE void operator()(int64_t window) const {
    const int64_t winner = winners[window];
    // A window that lies wholly in the padding has none.
    if (winner < 0 || winner >= places) return;
    auto outer = static_cast<uint32_t>(window);
    const uint32_t channel = inner.split(outer);
    span spans[3];
    for (int axis = 2; axis >= 0; --axis) {
      const auto at = static_cast<int32_t>(lengths[axis].split(outer));
      const auto after = static_cast<int32_t>(lengths[axis].value()) - 1 - at;
      spans[axis] = {-smaller(reaches[axis], at), smaller(reaches[axis], after)};
    }

    bool is_first = true;
    bounded_product_sum<Stored> sum;
    for_each_alike(window, spans, [&](int64_t other) {
      is_first = is_first && other >= window;
      if (is_first) sum.add(1, static_cast<weight_of<Stored>>(values[other]));
    });
    if (!is_first) return;
    Stored result;
    if (!sum.try_round(result)) result = in_limbs(window, spans);
    out[(outer * places + winner) * inner.value() + channel] = result;
  }

 private:
  // Counted from the window itself, both included.
  struct span {
    int32_t first;
    int32_t last;
  };

  // In order, and the window itself too.
  template <class Visit>
  SAMEBITS_INLINE void for_each_alike(int64_t window, const span (&spans)[3], const Visit& visit) const {
    const int64_t winner = winners[window];
    const auto height = static_cast<int32_t>(lengths[1].value());
    const auto width = static_cast<int32_t>(lengths[2].value());
    SAMEBITS_NO_UNROLL
    for (int32_t z = spans[0].first; z <= spans[0].last; ++z) {
      SAMEBITS_NO_UNROLL
      for (int32_t y = spans[1].first; y <= spans[1].last; ++y) {
        for (int32_t x = spans[2].first; x <= spans[2].last; ++x) {
          const int64_t other = window + int64_t{(z * height + y) * width + x} * inner.value();
          if (winners[other] == winner) visit(other);
        }
      }
    }
  }

  SAMEBITS_NOINLINE Stored in_limbs(int64_t window, const span (&spans)[3]) const {
    exact_product_sum sum;
    for_each_alike(window, spans,
                   [&](int64_t other) { sum.add(1, static_cast<weight_of<Stored>>(values[other])); });
    return float_of_bits<Stored>(sum.rounded(format_of(dtype_of<Stored>)));
  }
};

}  // namespace samebits::detail

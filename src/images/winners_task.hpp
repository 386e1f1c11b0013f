// The backward pass of max pooling. Only windows that overlap can have the same winner. So each window looks
// through its neighbours, and the first with a given winner adds the gradients of them all, with no atomics.
#pragma once

#include "core/fast_divisor.hpp"
#include "images/product_sum.hpp"

namespace samebits::detail {

// An item is one window. The arrays are dense: `values` and `winners` are outer x three axes, and `out`,
// which starts as zeros, is outer x places.
template <class Stored>
struct winners_task {
  const Stored* values;
  const int64_t* winners;
  Stored* out;
  fast_divisor lengths[3];
  // Along each axis, windows that are further apart than this do not overlap.
  int32_t reaches[3];
  int64_t places;

  SAMEBITS_INLINE void operator()(int64_t window) const {
    const int64_t winner = winners[window];
    // A window that lies wholly in the padding has none.
    if (winner < 0 || winner >= places) return;
    auto outer = static_cast<uint32_t>(window);
    range around[3];
    for (int axis = 2; axis >= 0; --axis) {
      const auto at = static_cast<int32_t>(lengths[axis].split(outer));
      const auto after = static_cast<int32_t>(lengths[axis].value()) - 1 - at;
      around[axis] = {-smaller(reaches[axis], at), smaller(reaches[axis], after)};
    }

    bool is_first = true;
    bounded_product_sum<Stored> sum;
    for_each_alike(window, around, [&](int64_t other) {
      is_first = is_first && other >= window;
      if (is_first) sum.add(1, static_cast<weight_of<Stored>>(values[other]));
    });
    if (!is_first) return;
    Stored result;
    if (!sum.try_round(result)) result = in_limbs(window, around);
    out[outer * places + winner] = result;
  }

 private:
  // The neighbours along an axis, counted from the window itself. Both ends are included.
  struct range {
    int32_t first;
    int32_t last;
  };

  // Visits, in order, the windows that have this one's winner, itself included.
  template <class Visit>
  SAMEBITS_INLINE void for_each_alike(int64_t window, const range (&around)[3], const Visit& visit) const {
    const int64_t winner = winners[window];
    const auto height = static_cast<int32_t>(lengths[1].value());
    const auto width = static_cast<int32_t>(lengths[2].value());
    SAMEBITS_NO_UNROLL
    for (int32_t z = around[0].first; z <= around[0].last; ++z) {
      SAMEBITS_NO_UNROLL
      for (int32_t y = around[1].first; y <= around[1].last; ++y) {
        for (int32_t x = around[2].first; x <= around[2].last; ++x) {
          const int64_t other = window + ((z * height + y) * width + x);
          if (winners[other] == winner) visit(other);
        }
      }
    }
  }

  SAMEBITS_NOINLINE Stored in_limbs(int64_t window, const range (&around)[3]) const {
    exact_product_sum sum;
    for_each_alike(window, around,
                   [&](int64_t other) { sum.add(1, static_cast<weight_of<Stored>>(values[other])); });
    return sum.rounded<Stored>();
  }
};

}  // namespace samebits::detail

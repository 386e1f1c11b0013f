// The part of a job's elements that makes one batch, and how to get a column's share of it.
#pragma once

#include "cpu/simd/kernels.hpp"

namespace samebits::detail::cpu {

struct element_box {
  element_place corner;
  job_shape shape;
  // If set, the box's slices are these, and not the ones that follow its corner. Negative ones read as zeros.
  const int64_t* slices = nullptr;

  int count() const { return static_cast<int>(shape.elements()); }
  int64_t slice(int64_t number) const { return slices != nullptr ? slices[number] : corner.along + number; }
  // The same slices of a column that is a line.
  element_box line() const { return {{0, corner.along, 0}, {1, shape.length, 1}, slices}; }

  // Calls visit(number, place) for each element, in row-major order.
  template <class Visit>
  void for_each(const Visit& visit) const {
    int number = 0;
    for (int64_t outer = corner.outer; outer < corner.outer + shape.outer; ++outer) {
      for (int64_t along = 0; along < shape.length; ++along) {
        for (int64_t inner = corner.inner; inner < corner.inner + shape.inner; ++inner)
          visit(number++, element_place{outer, slice(along), inner});
      }
    }
  }
};

inline element_box box_of(const box_grid& grid, int64_t number) {
  const element_place corner = grid.corner(number);
  return {corner, grid.box_at(corner)};
}

// Room for a batch of any type.
using raw_buffer = std::array<std::byte, 8 * batch_elements>;

// The box's elements, dense and aligned: where they lie if they are so already, and otherwise in `copy`.
// Notes in any `ahead` what will be read next.
const void* fetch(const column& from, const element_box& box, raw_buffer& copy, lookahead* ahead = nullptr);

// Packs `count` elements of `bytes` bytes each that lie `stride` apart.
void copy_strided(const std::byte* from, int64_t stride, int count, int bytes, std::byte* to);

// Elements `first` to `end`, between lines of one type.
void copy_line(const column& from, const column& to, int64_t first, int64_t end);

// Starts to bring the listed slices of a box into the cache. The processor cannot foresee where they lie.
void prefetch_slices(const column& from, const element_box& box);

}  // namespace samebits::detail::cpu

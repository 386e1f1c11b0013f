// From an array of exact or fixed cells to floats.
#pragma once

#include <optional>

#include "samebits/array.hpp"
#include "samebits/context.hpp"
#include "samebits/detail/scalar_traits.hpp"

namespace samebits {

// A dense, row-major array of cells in host or device memory, which it does not own.
class cells_view {
  template <class Cell>
  static constexpr bool can_view = detail::atomics::is_cell<std::remove_const_t<Cell>>;

 public:
  // For a kind that is chosen at run time: fixed cells if there is an exponent, and otherwise exact ones.
  cells_view(void* data, dtype terms, std::optional<int> exponent, const extents& shape);

  template <class Cell>
  requires can_view<Cell> cells_view(Cell* cells, const extents& shape)
      : cells_view(const_cast<std::remove_const_t<Cell>*>(cells), dtype_of<typename Cell::value_type>,
                   exponent_of<Cell>(), shape) {
    is_const_ = std::is_const_v<Cell>;
  }

  template <class Cell, std::integral Length>
  requires can_view<Cell> cells_view(Cell* cells, Length length)
      : cells_view(cells, extents{static_cast<std::int64_t>(length)}) {}

  // From a built-in array, std::vector, std::span or the like.
  template <std::ranges::contiguous_range Range>
  requires can_view<std::remove_reference_t<std::ranges::range_reference_t<Range>>> cells_view(Range&& range)
      : cells_view(std::ranges::data(range), std::ranges::size(range)) {}

  // Refused, since cells.data() would stand for the first cell alone.
  template <class Pointer>
  requires std::is_pointer_v<Pointer> && can_view<std::remove_pointer_t<Pointer>> cells_view(
      const Pointer& cell)
      : cells_view(cell, extents{}) {
    static_assert(sizeof(Pointer) == 0, "samebits: a pointer to cells needs a length: {pointer, length}");
  }

  void* data() const { return data_; }
  dtype terms() const { return terms_; }
  std::optional<int> exponent() const { return exponent_; }
  const extents& shape() const { return shape_; }
  std::int64_t nbytes() const { return nbytes_; }
  bool is_const() const { return is_const_; }

 private:
  template <class Cell>
  static std::optional<int> exponent_of() {
    if constexpr (requires { Cell::exponent; }) return Cell::exponent;
    return std::nullopt;
  }

  void* data_;
  dtype terms_;
  std::optional<int> exponent_;
  extents shape_;
  std::int64_t nbytes_;
  bool is_const_ = false;
};

struct round_options {
  // Leaves the cells empty, ready for the next kernel.
  bool clear = false;
};

// Writes each cell's value() to `out`, which has the cells' shape. Its type, a float, sets the one rounding.
void round(const context& where, const cells_view& cells, const mutable_array_view& out,
           const round_options& options = {});

namespace detail {
// The same, but every result is NaN if any of `bad_marks`, which lie beside the cells, is not zero.
void round_unless_marked(const context& where, const cells_view& cells, const mutable_array_view& out,
                         const round_options& options, std::span<const std::uint64_t> bad_marks);
}  // namespace detail

}  // namespace samebits

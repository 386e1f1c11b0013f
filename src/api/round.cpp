#include "samebits/round.hpp"

#include "api/call.hpp"
#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/front_end.hpp"

namespace samebits {
namespace {

using namespace detail;

constexpr std::int64_t word_bytes = sizeof(std::uint64_t);

int words_per_cell(dtype terms, std::optional<int> exponent) {
  return exponent ? 1 : atomics::words_for(format_of(terms));
}

void require_cell_kind(dtype terms, std::optional<int> exponent) {
  if (!is_float(terms))
    throw type_error("cells hold float16, bfloat16, float32 or float64, not " + text_of(terms));
  const int lowest = atomics::lowest_fixed_exponent(format_of(terms));
  const int highest = atomics::highest_fixed_exponent(format_of(terms));
  if (exponent && (*exponent < lowest || *exponent > highest)) {
    throw value_error("the unit is 2^" + std::to_string(*exponent) + ", but for " + text_of(terms) +
                      " it must be from 2^" + std::to_string(lowest) + " to 2^" + std::to_string(highest));
  }
}

}  // namespace

cells_view::cells_view(void* data, dtype terms, std::optional<int> exponent, const extents& shape)
    : data_(data), terms_(terms), exponent_(exponent), shape_(shape) {
  require_cell_kind(terms, exponent);
  nbytes_ = checked_bytes(dtype::uint64, shape) * words_per_cell(terms, exponent);
  if (reinterpret_cast<std::uintptr_t>(data) % word_bytes != 0)
    throw value_error("cells must be aligned to 8 bytes");
}

void round(const context& where, const cells_view& cells, const mutable_array_view& out,
           const round_options& options) {
  round_unless_marked(where, cells, out, options, {});
}

void detail::round_unless_marked(const context& where, const cells_view& cells, const mutable_array_view& out,
                                 const round_options& options, std::span<const std::uint64_t> bad_marks) {
  // One cell may go into a plain variable.
  if (out.rank() != 0 || cells.shape() != extents{1}) require_shape(out, "out", cells.shape());
  if (!is_float(out.type())) throw type_error("cells round to floats, but out is " + text_of(out.type()));
  if (options.clear && cells.is_const()) throw value_error("the cells are const, so they cannot be cleared");
  auto* const words = static_cast<std::uint64_t*>(cells.data());
  call running(where, out);
  running.admit({words, cells.nbytes() / word_bytes}, "cells");
  running.for_each(out.size(),
                   round_cells_task{words, words_per_cell(cells.terms(), cells.exponent()),
                                    format_of(cells.terms()), cells.exponent().value_or(0), line_of(out),
                                    options.clear, bad_marks.data(), static_cast<int>(bad_marks.size())});
}

void detail::clear_cells(const context& where, const cells_view& cells) {
  if (cells.nbytes() > 0) where._engine().zero(cells.data(), cells.nbytes());
}

}  // namespace samebits

// What each reduction means, a row apiece. The engine reads a row and never asks which reduction it has. The
// rows are here, and not in src/core, because name_of and result_type are constexpr.
#pragma once

#include <string_view>

#include "samebits/dtype.hpp"

namespace samebits::detail {

// What a bin keeps of its values. src/core/totals.hpp says what each is made of.
enum class total_of : std::uint8_t {
  nothing,
  count,
  sum,
  least,
  greatest,
  first_least,
  first_greatest,
  bits_in_all,
  bits_in_any,
  bits_in_odd_many,
  // Exact sums of value * value, of value * weight, and of the weights.
  squares,
  products,
  weights,
};

inline constexpr int max_totals = 3;

// How a bin's totals become its result. src/core/finish has the arithmetic.
enum class finish_kind : std::uint8_t {
  // Unrounded, in a table.
  keep,
  round,
  divide_by_count,
  decode_value,
  decode_position,
  divide_by_weights,
  root,
  variance,
  root_of_variance,
};

enum class value_types : std::uint8_t { any, integers };

// The usual type of a result.
enum class usual_type : std::uint8_t {
  of_values,
  // The values' if they are floats, and otherwise a 64-bit integer of their signedness.
  widened,
  // The values' if they are floats, and otherwise float64.
  floating,
  int64,
};

enum class empty_value : std::uint8_t { zero, nan, identity, minus_one };

// What an integer result can be as large as, and so whether the data can make a call fail.
enum class result_size : std::uint8_t { value, length, all_values, all_products };

struct reduction_row {
  std::string_view name;
  value_types takes = value_types::any;
  usual_type gives;
  // The other result types that may be asked for, if they lose no fraction.
  value_types may_give = value_types::any;
  total_of totals[max_totals];
  finish_kind finish;
  empty_value empty;
  result_size reaches;
  // An accumulator can keep it.
  bool merges = false;
  // The old result can be one more element.
  bool accumulates = true;
  bool has_gradient = false;

  constexpr bool keeps(total_of wanted) const {
    for (const total_of total : totals) {
      if (total == wanted) return true;
    }
    return false;
  }

  constexpr bool reads_values() const { return totals[0] != total_of::count; }
  constexpr bool multiplies() const { return keeps(total_of::squares) || keeps(total_of::products); }
  constexpr bool depends_on_order() const {
    return keeps(total_of::first_least) || keeps(total_of::first_greatest);
  }

  constexpr dtype result_type(dtype values) const {
    if (gives == usual_type::int64) return dtype::int64;
    if (gives == usual_type::of_values || is_float(values)) return values;
    if (gives == usual_type::floating) return dtype::float64;
    return is_unsigned_integer(values) ? dtype::uint64 : dtype::int64;
  }
};

constexpr reduction_row extreme_row(std::string_view name, total_of total) {
  return {.name = name,
          .gives = usual_type::of_values,
          .totals = {total},
          .finish = finish_kind::decode_value,
          .empty = empty_value::identity,
          .reaches = result_size::value,
          .merges = true,
          .has_gradient = true};
}

constexpr reduction_row position_row(std::string_view name, total_of total) {
  return {.name = name,
          .gives = usual_type::int64,
          .may_give = value_types::integers,
          .totals = {total},
          .finish = finish_kind::decode_position,
          .empty = empty_value::minus_one,
          .reaches = result_size::length,
          .accumulates = false};
}

constexpr reduction_row bitwise_row(std::string_view name, total_of total) {
  return {.name = name,
          .takes = value_types::integers,
          .gives = usual_type::of_values,
          .may_give = value_types::integers,
          .totals = {total},
          .finish = finish_kind::decode_value,
          .empty = empty_value::identity,
          .reaches = result_size::value};
}

constexpr reduction_row spread_row(std::string_view name, finish_kind finish) {
  return {.name = name,
          .gives = usual_type::floating,
          .totals = {total_of::sum, total_of::squares, total_of::count},
          .finish = finish,
          .empty = empty_value::nan,
          .reaches = result_size::value,
          .merges = true,
          .accumulates = false,
          .has_gradient = true};
}

// Numbered as `reduction` is. Saved files hold the numbers, so a new row goes last.
inline constexpr reduction_row reduction_rows[] = {
    {.name = "sum",
     .gives = usual_type::widened,
     .totals = {total_of::sum},
     .finish = finish_kind::round,
     .empty = empty_value::zero,
     .reaches = result_size::all_values,
     .merges = true,
     .has_gradient = true},
    {.name = "mean",
     .gives = usual_type::floating,
     .totals = {total_of::sum, total_of::count},
     .finish = finish_kind::divide_by_count,
     .empty = empty_value::nan,
     .reaches = result_size::value,
     .merges = true,
     .has_gradient = true},
    {.name = "count",
     .gives = usual_type::int64,
     .totals = {total_of::count},
     .finish = finish_kind::round,
     .empty = empty_value::zero,
     .reaches = result_size::length,
     .merges = true},
    extreme_row("min", total_of::least),
    extreme_row("max", total_of::greatest),
    position_row("argmin", total_of::first_least),
    position_row("argmax", total_of::first_greatest),
    bitwise_row("and", total_of::bits_in_all),
    bitwise_row("or", total_of::bits_in_any),
    bitwise_row("xor", total_of::bits_in_odd_many),
    spread_row("var", finish_kind::variance),
    spread_row("std", finish_kind::root_of_variance),
    {.name = "norm",
     .gives = usual_type::floating,
     .totals = {total_of::squares},
     .finish = finish_kind::root,
     .empty = empty_value::zero,
     .reaches = result_size::all_products,
     .accumulates = false,
     .has_gradient = true},
};

// What the first reductions become with weights. A dot product is a weighted sum.
inline constexpr reduction_row weighted_rows[] = {
    {.name = "weighted sum",
     .gives = usual_type::widened,
     .totals = {total_of::products},
     .finish = finish_kind::round,
     .empty = empty_value::zero,
     .reaches = result_size::all_products,
     .has_gradient = true},
    {.name = "weighted mean",
     .gives = usual_type::floating,
     .totals = {total_of::weights, total_of::products},
     .finish = finish_kind::divide_by_weights,
     .empty = empty_value::nan,
     .reaches = result_size::all_products,
     .accumulates = false,
     .has_gradient = true},
};

// The type that stands for both factors when a result's type is chosen: a float that holds each float among
// them, or else an integer that is signed if either is.
constexpr dtype type_of_products(dtype a, dtype b) {
  if (is_float(a) && is_float(b) && a != b && size_of(a) == size_of(b)) return dtype::float32;
  if (is_float(a) || is_float(b) || !(is_signed_integer(a) || is_signed_integer(b))) return a < b ? b : a;
  return dtype::int64;
}

}  // namespace samebits::detail

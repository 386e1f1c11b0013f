// What each reduction means, as one spec apiece. The engine reads a spec and never asks which reduction it
// has. The specs are here, and not in src/core, because name_of and result_type are constexpr.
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

struct reduction_spec {
  std::string_view name;
  value_types takes = value_types::any;
  usual_type gives;
  // The other result types that may be asked for, if they lose no fraction.
  value_types may_give = value_types::any;
  // Only a count can follow the first, and after squares or products the sum of their factors.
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

constexpr reduction_spec extreme_spec(std::string_view name, total_of total) {
  return {.name = name,
          .gives = usual_type::of_values,
          .totals = {total},
          .finish = finish_kind::decode_value,
          .empty = empty_value::identity,
          .reaches = result_size::value,
          .merges = true,
          .has_gradient = true};
}

constexpr reduction_spec position_spec(std::string_view name, total_of total) {
  return {.name = name,
          .gives = usual_type::int64,
          .may_give = value_types::integers,
          .totals = {total},
          .finish = finish_kind::decode_position,
          .empty = empty_value::minus_one,
          .reaches = result_size::length,
          .accumulates = false};
}

constexpr reduction_spec bitwise_spec(std::string_view name, total_of total) {
  return {.name = name,
          .takes = value_types::integers,
          .gives = usual_type::of_values,
          .may_give = value_types::integers,
          .totals = {total},
          .finish = finish_kind::decode_value,
          .empty = empty_value::identity,
          .reaches = result_size::value};
}

constexpr reduction_spec spread_spec(std::string_view name, finish_kind finish) {
  return {.name = name,
          .gives = usual_type::floating,
          .totals = {total_of::squares, total_of::sum, total_of::count},
          .finish = finish,
          .empty = empty_value::nan,
          .reaches = result_size::value,
          .merges = true,
          .accumulates = false,
          .has_gradient = true};
}

// Numbered as `reduction` is. Saved files hold the numbers, so a new spec goes last.
inline constexpr reduction_spec reduction_specs[] = {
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
    extreme_spec("min", total_of::least),
    extreme_spec("max", total_of::greatest),
    position_spec("argmin", total_of::first_least),
    position_spec("argmax", total_of::first_greatest),
    bitwise_spec("and", total_of::bits_in_all),
    bitwise_spec("or", total_of::bits_in_any),
    bitwise_spec("xor", total_of::bits_in_odd_many),
    spread_spec("var", finish_kind::variance),
    spread_spec("std", finish_kind::root_of_variance),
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
inline constexpr reduction_spec weighted_specs[] = {
    {.name = "weighted sum",
     .gives = usual_type::widened,
     .totals = {total_of::products},
     .finish = finish_kind::round,
     .empty = empty_value::zero,
     .reaches = result_size::all_products,
     .has_gradient = true},
    {.name = "weighted mean",
     .gives = usual_type::floating,
     .totals = {total_of::products, total_of::weights},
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

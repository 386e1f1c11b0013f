#include "accumulator/possible_totals.hpp"

#include <cmath>

#include "core/finish/long_number.hpp"
#include "core/float_mode.hpp"

namespace samebits::detail {
namespace {

void require_of_bin(bool holds, const char* what) {
  if (!holds) throw value_error(std::string("a bin has ") + what + ", which no values can give");
}

// The least and the greatest finite value of a type.
std::pair<double, double> range_of(dtype type) {
  if (is_float(type)) {
    const double greatest = to_double(format_of(type).infinity() - 1, type);
    return {-greatest, greatest};
  }
  return {to_double(sign_bit_of(type), type), to_double(mask_of(type) ^ sign_bit_of(type), type)};
}

leading_bits total_in(const growing_table& sums, int64_t bin) {
  return leading_bits_of(sums.table().span(bin), scale_of(sums.kind()).unit_exponent);
}

// total / count / 2^shift, rounded. Rounding keeps order, so it moves no mean past a rounded limit.
double mean_of(leading_bits total, uint64_t count, int shift) {
  total.exponent -= shift;
  return bit_cast<double>(round_to(float64_format(), divided(total, count)));
}

void require_possible_sums(const growing_table& sums, dtype type) {
  const auto [least, greatest] = range_of(type);
  const uint64_t* const counts = sums.table().counts;
  if (counts == nullptr && least < 0) return;
  for (int64_t bin = 0; bin < sums.table().bins; ++bin) {
    const leading_bits total = total_in(sums, bin);
    if (total.magnitude == 0) continue;
    require_of_bin(least < 0 || !total.negative, "a negative sum of unsigned values");
    if (counts == nullptr || counts[bin] == 0) continue;
    const double mean = mean_of(total, counts[bin], 0);
    require_of_bin(least <= mean && mean <= greatest, "a mean outside the range of its type");
  }
}

void require_possible_squares(const growing_table& squares, const uint64_t* counts, dtype type) {
  const auto [least, greatest] = range_of(type);
  int shift = 0;
  const double largest = std::frexp(std::max(-least, greatest), &shift);
  for (int64_t bin = 0; bin < squares.table().bins; ++bin) {
    const leading_bits total = total_in(squares, bin);
    require_of_bin(!total.negative && squares.table().flags[bin] != saw_minus_infinity,
                   "a negative sum of squares");
    require_of_bin(
        counts == nullptr || counts[bin] == 0 || mean_of(total, counts[bin], 2 * shift) <= largest * largest,
        "a sum of squares that is too large for its type");
  }
}

}  // namespace

// By the Cauchy-Schwarz inequality, count * squares >= sum^2. The two are equal for one value or none.
void require_possible_spread(limb_totals totals) {
  require_of_bin((totals.factor_flags != 0) == (totals.product_flags != 0),
                 "a sum and a sum of squares of which only one is finite");
  if (totals.product_flags != 0) return require_of_bin(totals.count != 0, "a total but a count of 0");
  totals = totals.trimmed();
  const enclosed_bin enclosed = totals.enclosed();
  const ball nearly = spread_of(static_cast<double>(totals.count), enclosed.factors, enclosed.products);
  if (totals.count > 1 && totals.count < uint64_t{1} << 53 && nearly.high > 2 * nearly.reach()) return;

  long_product spread;
  spread.add(totals.products, totals.product_unit, totals.count);
  spread.subtract_square(totals.factors, totals.factor_unit);
  const leading_bits exactly = spread.leading();
  require_of_bin(!exactly.negative, "a sum of squares that is too small for its sum");
  require_of_bin(
      totals.count > 1 || (totals.count == 1 ? exactly.magnitude : totals.products.window.count) == 0,
      "a sum of squares that is too large for its count");
}

void require_possible_totals(const accumulator_description& description,
                             std::span<const growing_table> tables) {
  const default_float_mode mode;
  const growing_table& first = tables.front();
  const growing_table& last = tables.back();
  if (!first.kind().is_sum()) return;
  const dtype type = description.is_histogram() ? dtype::float64 : description.type;
  require_possible_sums(first, description.weights.value_or(type));
  if (tables.size() == 1) return;

  const uint64_t* const counts = first.table().counts;
  if (!description.weights) require_possible_squares(last, counts, type);
  for (int64_t bin = 0; bin < first.table().bins; ++bin) {
    const bool is_finite = last.table().flags[bin] == 0;
    require_of_bin(!is_finite || first.table().flags[bin] == 0, "finite products of numbers that are not");
    if (is_spread(description.spec().finish)) {
      require_possible_spread(
          limb_totals::in({first.table(), last.table()}, bin, description.total().products));
    } else if (counts != nullptr && counts[bin] == 0) {
      require_of_bin(is_finite && total_in(last, bin).magnitude == 0, "a total but a count of 0");
    }
  }
}

}  // namespace samebits::detail

// An accumulator's totals with nothing rounded, for arithmetic that the library does not offer.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "samebits/array.hpp"
#include "samebits/reduction.hpp"

namespace samebits {

// A number for each bin, in row-major order and in host memory: an integer * 2^exponent / 10^places.
struct exact_array {
  // The integers in two's complement. Each has `width` words, and its lowest word comes first.
  std::vector<std::uint32_t> words;
  int width = 1;
  int exponent = 0;
  // An accumulator gives 0. Set it if the values were decimals that were added as scaled integers.
  int places = 0;
  // 0 for a finite bin. Otherwise the bin is this NaN or infinity, and its integer is 0.
  std::vector<double> specials;
};

// Only the totals that the accumulator keeps are present.
struct exact_totals {
  std::optional<std::vector<std::int64_t>> counts = std::nullopt;
  // Of the values, each multiplied by its weight if there are weights.
  std::optional<exact_array> sums = std::nullopt;
  std::optional<exact_array> squares = std::nullopt;
  std::optional<exact_array> weights = std::nullopt;
};

// Writes each bin's sum, mean, var or std, rounded once, to an array of floats in host memory. A mean
// divides by the weights if they are present, and otherwise by the counts. Throws value_error if a total
// that it needs is absent, or if no values could have given these totals.
void round_totals(const exact_totals& totals, reduction reduce, const mutable_array_view& out,
                  std::int64_t ddof = 0);

}  // namespace samebits

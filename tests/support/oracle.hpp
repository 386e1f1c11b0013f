// Exact arithmetic by MPFR. It takes the names of the types from the library, and no code.
#pragma once

#include <mpfr.h>

#include <cstdint>
#include <optional>

#include "samebits/dtype.hpp"

namespace samebits::test {

// An element of any type, in the low end of a word.
using element_bits = std::uint64_t;

struct type_facts {
  int bytes;
  bool is_signed;
  // Both are 0 for integers and bool.
  int fraction_bits;
  int exponent_bits;

  bool is_float() const { return fraction_bits != 0; }
  element_bits all_ones() const { return ~element_bits{0} >> (64 - 8 * bytes); }
  element_bits top_bit() const { return element_bits{1} << (8 * bytes - 1); }
  int bias() const { return (1 << exponent_bits) / 2 - 1; }
  element_bits infinity() const { return top_bit() - (element_bits{1} << fraction_bits); }
};

const type_facts& facts_of(dtype type);

// A long double holds every value of every element type exactly.
long double value_of(element_bits bits, dtype type);

// Infinite for floats.
long double lowest_of(dtype type);
long double highest_of(dtype type);

// The nearest float, with the canonical NaN; or the same integer, if the type has it.
std::optional<element_bits> bits_of(long double value, dtype type);

// `total` over `count`, rounded once. Nothing if an integer type cannot hold it.
std::optional<element_bits> rounded_quotient(mpfr_srcptr total, std::uint64_t count, dtype type);

class exact_total {
 public:
  exact_total();
  ~exact_total();
  exact_total(const exact_total&) = delete;
  exact_total& operator=(const exact_total&) = delete;

  void clear();
  void add(element_bits bits, dtype type);
  // Adds mantissa * 2^exponent.
  void add_scaled(std::int64_t mantissa, int exponent);

  std::optional<element_bits> rounded(dtype type, std::uint64_t count = 1) const {
    return rounded_quotient(total_, count, type);
  }

 private:
  mpfr_t total_;
};

}  // namespace samebits::test

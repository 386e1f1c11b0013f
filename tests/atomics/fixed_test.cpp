#include <cmath>

#include "cell_sums.hpp"
#include "support/dice.hpp"

namespace samebits::test {
namespace {

struct fixed_kind {
  dtype type;
  int exponent;
};

constexpr fixed_kind of_floats{dtype::float32, -32};
constexpr fixed_kind of_doubles{dtype::float64, -32};
// Their units are a subnormal float, and the smallest double.
constexpr fixed_kind of_tiny_floats{dtype::float32, -148};
constexpr fixed_kind of_tiny_doubles{dtype::float64, -1074};
constexpr fixed_kind kinds[] = {{dtype::float16, -20}, {dtype::bfloat16, 3}, of_floats, of_doubles,
                                of_tiny_floats,        of_tiny_doubles};

constexpr std::int64_t range = std::int64_t{1} << 53;

// The nearest whole number of units, ties to even. Every step is exact in a long double.
std::optional<std::int64_t> oracle_units(element_bits bits, fixed_kind kind) {
  const long double units = std::ldexp(value_of(bits, kind.type), -kind.exponent);
  if (!(std::fabs(units) < range)) return std::nullopt;
  const auto whole = static_cast<std::int64_t>(std::fabs(units));
  const long double rest = std::fabs(units) - whole;
  const std::int64_t nearest = whole + (rest > 0.5L || (rest == 0.5L && whole % 2 == 1) ? 1 : 0);
  return units < 0 ? -nearest : nearest;
}

bit_list oracle_sums(const keyed_trial& trial, fixed_kind kind) {
  std::vector<__int128> totals(trial.size);
  std::vector<bool> spoiled(trial.size);
  for (const element& next : trial.elements) {
    if (next.key < 0) continue;
    const std::optional<std::int64_t> units = oracle_units(next.value, kind);
    totals[next.key] += units.value_or(0);
    if (!units) spoiled[next.key] = true;
  }
  bit_list sums;
  for (int key = 0; key < trial.size; ++key) {
    const bool fits = !spoiled[key] && -range < totals[key] && totals[key] < range;
    sums.push_back(
        encode(fits ? std::ldexp(static_cast<long double>(totals[key]), kind.exponent) : NAN, kind.type));
  }
  return sums;
}

// Up to 2^bits units, and often with so few digits that it lies halfway between two units.
element_bits random_term(fixed_kind kind, std::int64_t bits, dice& roll) {
  const auto digits = static_cast<int>(roll.between(1, 53));
  const auto mantissa = static_cast<long double>(roll.word() >> (64 - digits));
  const auto size =
      static_cast<int>(roll.chance(0.3) ? std::min<std::int64_t>(digits - 1, bits) : roll.between(-3, bits));
  return encode(std::ldexp(roll.chance(0.5) ? mantissa : -mantissa, kind.exponent + size - digits),
                kind.type);
}

class Fixed : public CellSums {
 protected:
  void expect_units(fixed_kind kind, std::vector<long double> terms, long double total) const {
    for (long double& term : terms) term = std::ldexp(term, kind.exponent);
    expect_total({.type = kind.type, .size = 0, .elements = {}, .exponent = kind.exponent}, terms,
                 std::ldexp(total, kind.exponent));
  }
};

TEST_P(Fixed, RoundsEachTermToTheUnitWithTiesToEven) {
  for (const fixed_kind kind : {kinds[0], kinds[1], of_floats, of_doubles, of_tiny_floats}) {
    for (const long double sign : {1, -1}) {
      expect_units(kind, {sign * 0.5, sign * 0.5, sign * 0.5}, 0);
      expect_units(kind, {sign * 1.5}, sign * 2);
      expect_units(kind, {sign * 2.5}, sign * 2);
      expect_units(kind, {sign * 3.5, -sign}, sign * 3);
    }
  }
  expect_units(of_floats, {0.5 + 0x1p-24, 1.5 - 0x1p-23, 0x1p-100}, 2);
  expect_units(of_doubles, {0x1p52 - 0.5, -0x1p51 - 0.5}, 0x1p51);
}

TEST_P(Fixed, AddsExactlyAndRoundsTheTotalOnce) {
  expect_units(of_floats, {16777216, 1, 1}, 16777218);
  expect_units(of_floats, {0x1p52, 3, -0x1p52, -2}, 1);
  expect_units(of_floats, {0x1p40, 0x1p16, 1}, 0x1p40 + 0x1p17);
  expect_units(of_floats, {-1, 1, -0.0}, 0);
  expect_units(of_tiny_doubles, {1, -3}, -2);
}

TEST_P(Fixed, HoldsTheEndsOfItsRangeAndReportsWhatIsPastThem) {
  for (const long double sign : {1, -1}) {
    expect_units(of_floats, {sign * (0x1p53 - 0x1p29)}, sign * (0x1p53 - 0x1p29));
    expect_units(of_floats, {sign * 0x1p53, -sign * 0x1p52}, NAN);
    for (const fixed_kind kind : {of_doubles, of_tiny_doubles}) {
      expect_units(kind, {sign * (range - 1)}, sign * (range - 1));
      expect_units(kind, {sign * (range - 2), sign}, sign * (range - 1));
      expect_units(kind, {sign * (range - 1), sign}, NAN);
      expect_units(kind, {sign * range, -sign * range}, NAN);
    }
  }
}

// The word wraps at 512 times the range, and is back at zero at 1,024 times.
TEST_P(Fixed, ReportsATotalThatIsAnyDistancePastItsRange) {
  for (const int terms : {2, 511, 512, 513, 1023, 1024, 2048, 5120}) {
    expect_units(of_doubles, std::vector<long double>(terms, range - 1), NAN);
    expect_units(of_doubles, std::vector<long double>(terms, 1 - range), NAN);
  }
  expect_units(of_floats, std::vector<long double>(1 << 15, 0x1p48), NAN);
}

TEST_P(Fixed, LetsTheTotalLeaveItsRangeOnTheWay) {
  std::vector<long double> terms(511, range - 1);
  terms.resize(1022, 1 - range);
  terms.push_back(-7);
  expect_units(of_doubles, terms, -7);
}

TEST_P(Fixed, NeverForgetsANanOrAnInfinity) {
  for (const fixed_kind kind : kinds) {
    for (const long double special : {NAN, INFINITY, -INFINITY}) {
      std::vector<long double> terms(500, -1);
      terms[3] = terms[4] = special;
      expect_units(kind, terms, NAN);
    }
  }
}

TEST_P(Fixed, MatchesTheOracleForEveryLaunchShape) {
  dice roll(5);
  for (int round = 0; round < 180; ++round) {
    const fixed_kind kind = kinds[round % 6];
    keyed_trial trial{kind.type, roll.one_of({1, 3, 500}), {}, routes[round / 6 % 3]};
    trial.exponent = kind.exponent;
    const auto bits = roll.one_of<std::int64_t>({2, 12, 30, 46, 54});
    for (std::int64_t left = roll.between(300, 1000); left > 0; --left) {
      trial.elements.push_back(
          {roll.chance(0.1) ? -1 : roll.up_to(trial.size) - 1, random_term(kind, bits, roll)});
    }
    trial.blocks = roll.one_of({1, 3, 40});
    trial.threads = roll.one_of({7, 32, 250, 512});
    ASSERT_EQ(sums(trial), oracle_sums(trial, kind)) << "round " << round;
  }
}

INSTANTIATE_TEST_SUITE_P(In, Fixed, testing::Values(place::host, place::global, place::shared), place_name);

}  // namespace
}  // namespace samebits::test

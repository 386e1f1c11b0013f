#include <cfloat>
#include <cmath>

#include "cell_sums.hpp"
#include "support/dice.hpp"

namespace samebits::test {
namespace {

using enum dtype;
constexpr dtype float_types[] = {float16, bfloat16, float32, float64};

bit_list oracle_sums(const keyed_trial& trial) {
  std::vector<exact_total> totals(trial.size);
  for (const element& next : trial.elements) {
    if (next.key >= 0) totals[next.key].add(next.value, trial.type);
  }
  bit_list sums;
  for (const exact_total& total : totals) sums.push_back(total.rounded(trial.type).value_or(0));
  return sums;
}

// Finite values whose exponents span a random stretch of the type's range.
std::vector<element> random_elements(dtype type, int size, dice& roll) {
  const type_facts& facts = facts_of(type);
  const std::int64_t top = std::int64_t{2} * facts.bias();
  const std::int64_t low = roll.one_of<std::int64_t>({0, facts.bias() - 3, roll.below(top), top - 1});
  const std::int64_t high = std::min(top, low + roll.one_of<std::int64_t>({0, 6, 70, top}));
  const double negative = roll.one_of({0.0, 0.5, 1.0});
  std::vector<element> elements(roll.between(1000, 3000));
  for (element& next : elements) {
    const element_bits fraction = roll.word() >> (64 - facts.fraction_bits);
    const auto exponent = static_cast<element_bits>(roll.between(low, high));
    next = {roll.chance(0.1) ? -1 : roll.up_to(size) - 1,
            (roll.chance(negative) ? facts.top_bit() : 0) | exponent << facts.fraction_bits | fraction};
  }
  return elements;
}

class Exact : public CellSums {
 protected:
  void expect_sum(dtype type, const std::vector<long double>& terms, long double total,
                  int blocks = 8) const {
    expect_total({.type = type, .size = 0, .elements = {}, .blocks = blocks}, terms, total);
  }
};

TEST_P(Exact, DoesNotDependOnOrder) {
  expect_sum(float32, {16777216, 1, 1}, 16777218);
  expect_sum(float32, {1e8, 3, -1e8, -2}, 1);
  expect_sum(float64, {0.1, 0.2, 0.3}, 0.6);
  expect_sum(float64, {1e100, 3, -1e100}, 3);
  std::vector<long double> spread(60000);
  spread[5] = 0x1p53;
  spread[20000] = spread[40001] = 1;
  spread[59999] = -0x1p53;
  expect_sum(float64, spread, 2);
}

TEST_P(Exact, RoundsOnceWithTiesToEven) {
  expect_sum(float32, {1, 0x1p-24, 0x1p-80}, 1 + 0x1p-23);
  expect_sum(float32, {1, 0x1p-24}, 1);
  expect_sum(float32, {1 + 0x1p-23, 0x1p-24}, 1 + 0x1p-22);
}

TEST_P(Exact, DoesNotSaturate) {
  expect_sum(float16, std::vector<long double>(4096, 1), 4096);
  expect_sum(bfloat16, std::vector<long double>(4096, 1), 4096);
}

TEST_P(Exact, KeepsSubnormals) {
  expect_sum(float16, {0x1p-24, 0x1p-24}, 0x1p-23);
  expect_sum(bfloat16, {0x1p-133, 0x1p-133}, 0x1p-132);
  expect_sum(float32, {0x1p-149, 0x1p-149}, 0x1p-148);
  expect_sum(float64, {0x1p-1074L, -0x1p-1073L}, -0x1p-1074L);
}

TEST_P(Exact, OverflowsOnlyInTheLastRounding) {
  expect_sum(float64, {DBL_MAX, DBL_MAX, -DBL_MAX}, DBL_MAX);
  expect_sum(float32, {-FLT_MAX, -FLT_MAX}, -INFINITY);
  expect_sum(float16, {65504, 15}, 65504);
  expect_sum(float16, {65504, 16}, INFINITY);
}

// 2^11 of the largest float32 carry out of a cell's last word, and must come back.
TEST_P(Exact, ReturnsFromFarBeyondTheTypesRange) {
  for (const dtype type : float_types) {
    const long double largest = value_of(facts_of(type).infinity() - 1, type);
    std::vector<long double> terms(1 << 14, largest);
    terms.resize(1 << 15, -largest);
    terms.push_back(3);
    expect_sum(type, terms, 3, 1);
  }
}

TEST_P(Exact, FollowsTheRulesForZeroInfinityAndNan) {
  for (const dtype type : float_types) {
    expect_sum(type, {-0.0, -0.0}, 0);
    expect_sum(type, {-1, 1}, 0);
    expect_sum(type, {1, -INFINITY, -INFINITY}, -INFINITY);
    expect_sum(type, {INFINITY, 1, -INFINITY}, NAN);
    expect_sum(type, {-1, NAN, INFINITY}, NAN);
  }
}

TEST_P(Exact, MatchesTheOracleForEveryLaunchShape) {
  dice roll(7);
  for (int round = 0; round < 160; ++round) {
    keyed_trial trial{float_types[round % 4], roll.one_of({1, 3, 100}), {}, routes[round % 3]};
    trial.elements = random_elements(trial.type, trial.size, roll);
    trial.blocks = roll.one_of({1, 3, 40});
    trial.threads = roll.one_of({7, 32, 250, 512});
    trial.shared_bytes = roll.one_of({-1, -1, 0, 20, 1000, 2400, 48 << 10});
    ASSERT_EQ(sums(trial), oracle_sums(trial)) << "round " << round;
  }
}

// Large terms hide small faults, so here everything but one smallest subnormal cancels.
TEST_P(Exact, LosesNoBitAnywhereInTheRange) {
  dice roll(11);
  for (int round = 0; round < 80; ++round) {
    keyed_trial trial{float_types[round % 4], 1, {{0, 1}}, routes[round % 3]};
    for (const element& next : random_elements(trial.type, 1, roll)) {
      trial.elements.push_back(next);
      trial.elements.push_back({next.key, next.value ^ facts_of(trial.type).top_bit()});
    }
    roll.shuffle(trial.elements);
    trial.shared_bytes = roll.one_of({-1, 20, 28});
    ASSERT_EQ(sums(trial), bit_list{1}) << "round " << round;
  }
}

INSTANTIATE_TEST_SUITE_P(In, Exact,
                         testing::Values(place::host, place::global, place::shared, place::block_bins),
                         place_name);

}  // namespace
}  // namespace samebits::test

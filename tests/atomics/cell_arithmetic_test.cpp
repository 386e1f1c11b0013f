// Cells as values: sums, differences, comparison, and rounding onto an old value.
#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>
#include <complex>
#include <numeric>

#include "model.hpp"
#include "perform.hpp"
#include "support/dice.hpp"

// Another library's 16-bit float, made as PyTorch makes its own.
namespace foreign {
template <class Own>
struct half {
  half() = default;
  half(float value) : own(value) {}
  operator float() const { return own; }
  Own own;
};
}  // namespace foreign

template <class Own>
class std::numeric_limits<foreign::half<Own>> {
 public:
  static constexpr int digits = Own::format().precision();
  static constexpr int max_exponent = 1 << (Own::format().exponent_bits - 1);
};

namespace samebits::test {
namespace {

template <class Cell>
class CellArithmetic : public testing::Test {};
using cell_types = testing::Types<exact<float>, exact<double>, fixed<float, -8>>;
TYPED_TEST_SUITE(CellArithmetic, cell_types);

TYPED_TEST(CellArithmetic, SumsAndDifferencesRoundNothing) {
  using cell = TypeParam;
  const cell large(16777216);
  const cell one(1);
  EXPECT_EQ((large + one + 1).value(), 16777218);
  EXPECT_EQ((1 + large - large).value(), 1);
  EXPECT_EQ((0.5 - large + 16777216).value(), 0.5);
  EXPECT_EQ((-(large + 1)).template value<double>(), -16777217);
  cell itself = large;
  EXPECT_TRUE((itself -= itself) == cell{});
  atomic_sub(&itself, large);
  EXPECT_EQ(itself.value(), -16777216);
}

TYPED_TEST(CellArithmetic, EqualityLooksAtTheUnroundedTotal) {
  using cell = TypeParam;
  EXPECT_TRUE(cell(3) - 5 == cell(-2));
  EXPECT_TRUE(cell(16777216) + 1 != cell(16777216));
  EXPECT_TRUE(cell(NAN) + 1 == cell(NAN) + 2);
  EXPECT_TRUE(cell(NAN) != cell{});
  EXPECT_TRUE(std::isnan((1 - cell(NAN)).value()));
}

TYPED_TEST(CellArithmetic, TheStandardAlgorithmsTakeThem) {
  using cell = TypeParam;
  const std::vector<float> terms{16777216, 1, 1, 1, 1, 1, 1, -16777216};
  EXPECT_EQ(std::accumulate(terms.begin(), terms.end(), cell{}).value(), 6);
  EXPECT_EQ(std::transform_reduce(terms.begin(), terms.end(), cell{}, std::plus{}, to_cell<cell>{}).value(),
            6);
  // Otherwise std::reduce would take floats, and add them in pairs before any cell saw them.
  static_assert(!std::is_convertible_v<float, cell>);
  const std::vector<cell> cells(terms.begin(), terms.end());
  EXPECT_EQ(std::reduce(cells.begin(), cells.end()).value(), 6);
}

TYPED_TEST(CellArithmetic, AComplexNumberGoesToTwoCells) {
  TypeParam cells[3]{};
  atomic_add(cells, std::complex<double>(1, 2));
  atomic_sub(cells + 1, std::complex<float>(10, 20));
  EXPECT_EQ((std::vector<double>{cells[0].value(), cells[1].value(), cells[2].value()}),
            (std::vector<double>{1, -8, -20}));
}

TEST(CellDifference, SwapsTheInfinities) {
  const exact<float> infinite(INFINITY);
  EXPECT_EQ((-infinite).value(), -INFINITY);
  EXPECT_TRUE(infinite + 1 == infinite && infinite != -infinite);
  EXPECT_TRUE(std::isnan((infinite - infinite).value()));
}

// The word's least value has no negative of the same width.
TEST(CellDifference, TakesAWordAtTheEndOfItsRange) {
  const exact<float> cell(-0x1p10F);
  EXPECT_EQ((-cell).value(), 0x1p10F);
  for (int exponent = -149; exponent < 128; ++exponent)
    EXPECT_EQ((-exact<float>(-std::ldexp(1.0F, exponent))).value(), std::ldexp(1.0F, exponent));
  fixed<double, 0> least(-0x1p52);
  for (int doubling = 0; doubling < 10; ++doubling) least += least;
  EXPECT_TRUE((-least - least - least - least).overflowed());
}

// Any finite value of the type, or one that nearly cancels `near`.
template <class T>
T random_value(dice& roll, long double near = 0) {
  for (;;) {
    const T value = unpack<T>(near != 0 && roll.chance(0.5) ? encode(-near, dtype_of<T>) : roll.word());
    if (std::isfinite(static_cast<double>(value))) return value;
  }
}

template <class T, class Old>
void expect_the_oracles_sums() {
  dice roll(3);
  for (int round = 0; round < 500; ++round) {
    const T first = random_value<T>(roll);
    const T second = random_value<T>(roll);
    const Old old = random_value<Old>(roll, static_cast<double>(first));
    exact_total expected;
    expected.add(pack(first), dtype_of<T>);
    expected.add(pack(second) ^ facts_of(dtype_of<T>).top_bit(), dtype_of<T>);
    expected.add(pack(old), dtype_of<Old>);
    ASSERT_EQ(pack((exact<T>(first) - exact<T>(second)).value_plus(old)), expected.rounded(dtype_of<Old>));
  }
}

TEST(ValuePlus, RoundsOnceWhateverTheTwoTypesAre) {
  expect_the_oracles_sums<float, float>();
  expect_the_oracles_sums<float16, double>();
  expect_the_oracles_sums<bfloat16, float>();
  expect_the_oracles_sums<double, float16>();
  expect_the_oracles_sums<double, double>();
}

TEST(ValuePlus, DoesNotRoundTheOldValueToAFixedCellsUnit) {
  using cell = fixed<float, 0>;
  EXPECT_EQ(cell(1).value_plus(0x1p-20F), 1 + 0x1p-20F);
  EXPECT_EQ((cell(16777216) + 1).value_plus(FLT_TRUE_MIN), 16777218);
  EXPECT_EQ(cell(-3).value_plus(DBL_MAX), DBL_MAX);
  EXPECT_EQ(cell(1).value_plus(-INFINITY), -INFINITY);
  EXPECT_TRUE(std::isnan(cell(0x1p60).value_plus(1.0)));
}

template <class Half>
void expect_to_serve_as_a_float() {
  exact<Half> cell{};
  for (int term = 0; term < 4096; ++term) atomic_add(&cell, Half(1));
  EXPECT_EQ(cell.value(), 4096.0F);
  EXPECT_EQ(cell.value_plus(Half(-4096)), 0.0F);
  EXPECT_EQ((exact<float>{} + Half(0.5F)).value(), 0.5F);
  Half plain(3);
  atomic_max(&plain, atomic_add(&plain, 2.0F));
  EXPECT_EQ(plain, 5.0F);
}

TEST(ForeignHalves, AreKnownByTheirLimits) {
  static_assert(dtype_of<foreign::half<float16>> == dtype::float16);
  static_assert(dtype_of<foreign::half<bfloat16>> == dtype::bfloat16);
  expect_to_serve_as_a_float<foreign::half<float16>>();
  expect_to_serve_as_a_float<foreign::half<bfloat16>>();
}

}  // namespace
}  // namespace samebits::test

// The limbs and the one rounding, against MPFR.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "samebits/detail/rounding.hpp"
#include "support/random_data.hpp"

namespace samebits::test {
namespace {

using detail::limb_span;

constexpr std::array float_types{dtype::float16, dtype::bfloat16, dtype::float32, dtype::float64};

// One total, kept both as limbs and by the oracle.
template <class T>
class twin_total {
  using scale = detail::limb_scale<T>;

 public:
  static constexpr int unit_exponent = scale::format().unit_exponent();
  static constexpr int limb_count = scale::full_range;

  void add(element_bits bits) {
    deposit(detail::make_term<typename scale::mantissa>(take_apart(bits, scale::format())), span());
    oracle_.add(bits, dtype_of<T>);
  }

  void add_scaled(int64_t mantissa, int position) {
    deposit(detail::make_term(mantissa, position), span());
    oracle_.add_scaled(mantissa, position + unit_exponent);
  }

  limb_span span() { return {limbs.data(), 1, {0, limb_count}}; }

  testing::AssertionResult rounds_alike(std::uint64_t count = 1) {
    detail::leading_bits total = leading_bits_of(span(), unit_exponent);
    if (count != 1) total = divided(total, count);
    for (const dtype type : float_types) {
      const element_bits found = round_to(detail::format_of(type), total);
      const element_bits wanted = *oracle_.rounded(type, count);
      if (found == wanted) continue;
      return testing::AssertionFailure()
             << name_of(type) << " over " << count << " has the bits " << found << ", not " << wanted;
    }
    return testing::AssertionSuccess();
  }

  std::array<std::int32_t, limb_count> limbs{};

 private:
  exact_total oracle_;
};

std::vector<element_bits> finite_values(dice& roll, dtype type) {
  std::vector<element_bits> values = random_values(roll, type, roll.up_to(200)).items;
  std::erase_if(values, [&](element_bits bits) { return !std::isfinite(value_of(bits, type)); });
  return values;
}

std::uint64_t random_count(dice& roll) {
  const auto shift = static_cast<int>(roll.between(1, 63));
  return std::max<std::uint64_t>(1, (roll.chance(0.3) ? UINT64_MAX : roll.word()) >> shift);
}

template <class T>
class Limbs : public testing::Test {};
using scales = testing::Types<float, double>;
TYPED_TEST_SUITE(Limbs, scales);

TYPED_TEST(Limbs, RoundRandomSumsAndMeansOnce) {
  for (int seed = 0; seed < 5000; ++seed) {
    dice roll(seed);
    twin_total<TypeParam> total;
    for (const element_bits bits : finite_values(roll, dtype_of<TypeParam>)) total.add(bits);
    ASSERT_TRUE(total.rounds_alike()) << "seed " << seed;
    ASSERT_TRUE(total.rounds_alike(random_count(roll))) << "seed " << seed;
  }
}

// The total is count * (a tie between two floats), give or take one bit far below.
TYPED_TEST(Limbs, BreakTiesToEvenUnlessAnyLowerBitIsSet) {
  using total_type = twin_total<TypeParam>;
  for (int seed = 0; seed < 40'000; ++seed) {
    dice roll(seed);
    const type_facts& facts = facts_of(float_types[seed % 4]);
    const int least = -facts.bias() - facts.fraction_bits - total_type::unit_exponent;
    const int most = least + 2 * facts.bias() - 1;
    const int64_t wanted = roll.one_of<int64_t>({least, most, roll.between(least, most)});
    const auto position = static_cast<int>(std::clamp<int64_t>(wanted, 0, 32 * total_type::limb_count - 130));
    const int64_t top = int64_t{4} << facts.fraction_bits;
    const int64_t tie = roll.one_of<int64_t>({1, top - 1, top / 2, roll.below(top)}) | 1;
    const int64_t sign = roll.one_of({-1, 1});
    const std::uint64_t count = roll.chance(0.5) ? 1 : random_count(roll);

    total_type total;
    for (int bit = 0; bit < 63; ++bit) {
      if ((count >> bit & 1) != 0) total.add_scaled(sign * tie, position + bit);
    }
    total.add_scaled(roll.between(-1, 1), static_cast<int>(roll.below(position)));
    ASSERT_TRUE(total.rounds_alike(count)) << "seed " << seed;
  }
}

TYPED_TEST(Limbs, RoundAnyPatternOfExtremeLimbs) {
  for (int seed = 0; seed < 20'000; ++seed) {
    dice roll(seed);
    twin_total<TypeParam> total;
    const int64_t top = roll.below(total.limb_count - 1);
    for (int64_t limb = std::max<int64_t>(0, top - roll.below(9)); limb <= top; ++limb)
      total.add_scaled(roll.one_of({0, 0, 1, -1, INT32_MAX, INT32_MIN}), static_cast<int>(32 * limb));
    ASSERT_TRUE(total.rounds_alike()) << "seed " << seed;
    ASSERT_TRUE(total.rounds_alike(random_count(roll))) << "seed " << seed;
  }
}

TYPED_TEST(Limbs, CarryAndBorrowThroughEveryLimb) {
  for (const auto& [full, step] : {std::pair{INT32_MAX, 1}, std::pair{INT32_MIN, -1}}) {
    twin_total<TypeParam> total;
    for (int limb = 0; limb + 1 < total.limb_count; ++limb) total.add_scaled(full, 32 * limb);
    const auto before = total.limbs;
    total.add_scaled(step, 0);
    EXPECT_EQ(total.limbs.back(), step);
    EXPECT_TRUE(total.rounds_alike(INT64_MAX));
    total.add_scaled(-step, 0);
    EXPECT_EQ(total.limbs, before);
  }
}

TYPED_TEST(Limbs, SpellATotalOneWayWhateverTheOrderAndTheMerges) {
  for (int seed = 0; seed < 1000; ++seed) {
    dice roll(seed);
    std::vector<element_bits> values = finite_values(roll, dtype_of<TypeParam>);
    twin_total<TypeParam> whole;
    for (const element_bits bits : values) whole.add(bits);
    roll.shuffle(values);
    std::array<twin_total<TypeParam>, 3> parts;
    for (const element_bits bits : values) parts[roll.below(3)].add(bits);
    deposit(detail::const_limb_span(parts[1].span()), parts[0].span());
    deposit(detail::const_limb_span(parts[2].span()), parts[0].span());
    ASSERT_EQ(parts[0].limbs, whole.limbs) << "seed " << seed;
  }
}

TYPED_TEST(Limbs, HoldTwoToTheFortyOfTheLargestValue) {
  const type_facts& facts = facts_of(dtype_of<TypeParam>);
  twin_total<TypeParam> total;
  total.add(facts.infinity() - 1);
  for (int doubling = 0; doubling < 40; ++doubling) {
    const auto copy = total.limbs;
    deposit(detail::const_limb_span{copy.data(), 1, {0, total.limb_count}}, total.span());
  }
  const detail::leading_bits mean = divided(leading_bits_of(total.span(), total.unit_exponent), 1ULL << 40);
  EXPECT_EQ(round_to(detail::format_of(dtype_of<TypeParam>), mean), facts.infinity() - 1);
}

TEST(Conversion, RoundsOnceBetweenAnyTwoFormats) {
  dice roll(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const dtype from = float_types[trial % 4];
    for (const element_bits bits : random_values(roll, from, 20).items) {
      for (const dtype to : float_types) {
        ASSERT_EQ(convert_float(bits, detail::format_of(from), detail::format_of(to)),
                  *bits_of(value_of(bits, from), to))
            << name_of(from) << " " << bits << " to " << name_of(to);
      }
    }
  }
}

TEST(Conversion, WidensEveryHalfExactly) {
  for (element_bits bits = 0; bits <= UINT16_MAX; ++bits) {
    const auto pattern = static_cast<std::uint16_t>(bits);
    ASSERT_EQ(bits_of(float16::from_bits(pattern), dtype::float32),
              bits_of(value_of(bits, dtype::float16), dtype::float32));
    ASSERT_EQ(bits_of(bfloat16::from_bits(pattern), dtype::float32),
              bits_of(value_of(bits, dtype::bfloat16), dtype::float32));
  }
}

TEST(Oracle, KnowsTheFormats) {
  EXPECT_EQ(bits_of(65519, dtype::float16), 0x7bff);
  EXPECT_EQ(bits_of(65520, dtype::float16), 0x7c00);
  EXPECT_EQ(bits_of(-0x1p-25, dtype::float16), 0x8000);
  EXPECT_EQ(bits_of(0x1.0001p-25, dtype::float16), 1);
  EXPECT_EQ(bits_of(257, dtype::bfloat16), 0x4380);
  EXPECT_EQ(bits_of(-NAN, dtype::float32), 0x7fc00000);
  EXPECT_EQ(bits_of(0.1, dtype::float64), 0x3fb999999999999a);
  EXPECT_EQ(bits_of(-128, dtype::int8), 0x80);
  EXPECT_EQ(bits_of(128, dtype::int8), std::nullopt);
}

}  // namespace
}  // namespace samebits::test

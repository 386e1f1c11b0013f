// Views, short rows, special values, wide spreads and small batches against the oracle, on every instruction
// set and with several thread counts.
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <functional>
#include <map>

#include "samebits/samebits.hpp"
#include "support/bin_oracle.hpp"
#include "support/dice.hpp"

namespace samebits::test {
namespace {

using number_at = std::function<long double(int64_t)>;

constexpr dtype floats[] = {dtype::float16, dtype::bfloat16, dtype::float32, dtype::float64};

struct float_range {
  int precision;
  int least;
  int most;
};

float_range range_of(dtype type) {
  if (type == dtype::float64) return {53, -1074, 1023};
  if (type == dtype::float32) return {24, -149, 127};
  return type == dtype::float16 ? float_range{11, -24, 15} : float_range{8, -133, 127};
}

struct view {
  dims shape;
  // In elements.
  dims steps;
  dims reduced;
};

// Each reaches another loop, or another end of one.
const view views[] = {
    {{2100}, {1}, {0}},
    {{1100}, {-2}, {0}},
    {{37, 45}, {50, 1}, {0}},
    {{37, 45}, {50, 1}, {1}},
    {{9, 64}, {64, 1}, {1}},
    {{9, 65}, {65, 1}, {1}},
    {{37, 70}, {1, 40}, {0, 1}},
    {{3, 1030}, {1030, 1}, {0}},
    {{300, 3}, {3, 1}, {1}},
    {{300, 3}, {3, 1}, {0}},
    {{5, 7}, {-7, -1}, {0}},
    {{3, 5, 7, 7}, {245, 49, 7, 1}, {0, 2, 3}},
    {{19, 4, 21}, {1, 19, -76}, {1}},
    {{17, 5, 9}, {1, 17, 85}, {1, 2}},
    {{20, 33}, {0, 1}, {0}},
};

class Everyday : public testing::Test {
 protected:
  void TearDown() override {
    hwy::SetSupportedTargetsForTest(0);
    set_num_threads(0);
  }

  long double ordinary() { return 2 * roll.fraction() - 1; }
  long double either_sign(long double x) { return roll.chance(0.5) ? x : -x; }
  long double scaled(long double x, int least, int most) {
    return std::ldexp(x, static_cast<int>(roll.between(least, most)));
  }

  std::map<std::string, number_at> kinds_of(dtype type) {
    const float_range range = range_of(type);
    const long double half_place = std::ldexp(1.0L, -range.precision);
    const long double tiny = std::ldexp(1.0L, std::max(range.least, -3 * range.precision - 40));
    const long double largest = std::ldexp(2 - 2 * half_place, range.most);
    const auto one_of = [this](std::vector<long double> few) {
      return [this, few](int64_t) { return few[roll.below(std::ssize(few))]; };
    };
    return {
        {"ordinary", [this](int64_t) { return ordinary(); }},
        {"every scale",
         [=, this](int64_t) {
           return scaled(ordinary(), range.least, range.most - 70 * (range.most > 127));
         }},
        {"spans near the limit of a plain sum",
         [this](int64_t) { return roll.chance(0.9) ? 1 + roll.fraction() : scaled(ordinary(), -48, -15); }},
        {"ties that a tiny value breaks", one_of({0, 0, 0, 1, 1 + 2 * half_place, half_place, tiny, -tiny})},
        {"cancelling",
         [=, this](int64_t) {
           return roll.chance(0.6) ? either_sign(std::sqrt(largest)) : tiny * ordinary();
         }},
        {"subnormal", [=, this](int64_t) { return std::ldexp(either_sign(roll.below(4)), range.least); }},
        {"zeros", one_of({0.0L, -0.0L, -0.0L})},
        {"few specials",
         [=, this](int64_t at) {
           return roll.chance(0.02) ? one_of({NAN, -NAN, INFINITY, -INFINITY})(at) : ordinary();
         }},
        {"mostly NaN", one_of({NAN, -NAN, NAN, NAN, -INFINITY, 1})},
        {"overflowing on the way",
         [=, this](int64_t at) {
           return roll.chance(0.01) ? INFINITY : one_of({largest, -largest, -largest, 1})(at);
         }},
    };
  }

  static host_array laid_out(dtype type, const dims& shape, dims steps, const number_at& make) {
    for (int64_t& step : steps) step *= size_of(type);
    host_array array = host_array::blank(type, shape, steps, 0);
    std::vector<long double> numbers(array.size());
    for (int64_t at = 0; at < array.size(); ++at) numbers[at] = make(at);
    array.assign(array_of(type, numbers).elements());
    return array;
  }

  // What is wrong with the first run that differs from the oracle.
  std::string first_difference(const host_array& out, const outcome& expected,
                               const std::function<void(const placed_array&)>& call, bool is_large) const {
    for (const int64_t targets : {HWY_AVX3, HWY_AVX2, HWY_NEON, HWY_EMU128 | HWY_SCALAR}) {
      if ((supported & targets) == 0) continue;
      hwy::SetSupportedTargetsForTest(targets);
      for (const int threads : is_large ? std::vector{1, 2, 7} : std::vector{1}) {
        set_num_threads(threads);
        const placed_array placed(where, out);
        const std::string error = error_of(where, [&] { call(placed); });
        const std::string wrong = difference({error, {placed.read()}}, expected);
        if (!wrong.empty())
          return where.description() + ", " + std::to_string(threads) + " threads: " + wrong;
      }
    }
    return "";
  }

  std::string check_axes(const view& layout, dtype type, const number_at& value, const bin_rule& rule,
                         std::optional<dtype> result = {}) {
    const host_array x = laid_out(type, layout.shape, layout.steps, value);
    dims kept = layout.shape;
    for (const int64_t axis : layout.reduced) kept[axis] = 1;
    dims bin_steps = row_major_steps(kept);
    dims position_steps(kept.size());
    int64_t step = 1;
    for (auto axis = layout.reduced.rbegin(); axis != layout.reduced.rend(); ++axis) {
      bin_steps[*axis] = 0;
      position_steps[*axis] = std::exchange(step, step * layout.shape[*axis]);
    }
    const dims bins = weighted_coordinates(x.shape, bin_steps);
    const dims positions = weighted_coordinates(x.shape, position_steps);
    std::vector<binned_element> elements;
    for (const element_bits bits : x.elements())
      elements.push_back({bins[elements.size()], positions[elements.size()], bits});

    const dtype out_type = result.value_or(result_type(rule.reduce, type));
    const host_array out = rule.accumulate ? laid_out(out_type, kept, row_major_steps(kept), value)
                                           : host_array::blank(out_type, kept);
    const placed_array placed(where, x);
    const reduce_options options{
        .axes = extents(layout.reduced), .skip_nan = rule.skip_nan, .accumulate = rule.accumulate};
    const std::string wrong = first_difference(
        out, reduce_by_oracle(elements, type, rule, out),
        [&](const placed_array& to) { reduce(where, rule.reduce, placed, to, options); }, x.size() > 100'000);
    return wrong.empty() ? "" : std::string(name_of(rule.reduce)) + " of " + x.description() + ", " + wrong;
  }

  // `out` is bins x width.
  std::string check_scatter(int64_t rows, dtype type, const number_at& value, const host_array& out,
                            const bin_rule& rule, int64_t key_step = 1) {
    const int64_t width = out.shape[1];
    const host_array values = laid_out(type, {rows, width}, {width, 1}, value);
    std::vector<int64_t> keys(rows);
    for (int64_t& key : keys) key = roll.below(out.shape[0] / key_step) * key_step;
    std::vector<binned_element> elements;
    for (const element_bits bits : values.elements()) {
      const int64_t at = std::ssize(elements);
      elements.push_back({keys[at / width] * width + at % width, at / width, bits});
    }
    const placed_array placed(where, values);
    const scatter_options options{
        .reduce = rule.reduce, .accumulate = rule.accumulate, .skip_nan = rule.skip_nan};
    const std::string wrong = first_difference(
        out, reduce_by_oracle(elements, type, rule, out),
        [&](const placed_array& to) { scatter(where, placed, keys, to, options); }, values.size() > 100'000);
    return wrong.empty() ? ""
                         : std::string(name_of(rule.reduce)) + " into " + out.description() + ", " + wrong;
  }

  const int64_t supported = hwy::SupportedTargets();
  const context where = context::cpu();
  dice roll{21};
};

TEST_F(Everyday, SumsAndMeansOfEveryKindOfFloatInEveryView) {
  for (const dtype type : floats) {
    for (const auto& [kind, value] : kinds_of(type)) {
      for (const view& layout : views) {
        const reduction reduce = roll.one_of({reduction::sum, reduction::mean});
        ASSERT_EQ(check_axes(layout, type, value, {reduce}), "") << kind;
        const bin_rule rule{reduce == reduction::sum ? reduction::mean : reduction::sum, roll.chance(0.4),
                            roll.chance(0.4)};
        ASSERT_EQ(check_axes(layout, type, value, rule, floats[roll.below(4)]), "") << kind;
      }
    }
  }
}

TEST_F(Everyday, ExtremesOfFloatsAndTheirFirstPositionsInEveryView) {
  for (const dtype type : floats) {
    const auto kinds = kinds_of(type);
    for (const char* kind : {"ordinary", "zeros", "few specials", "mostly NaN"}) {
      for (const view& layout : views) {
        for (const reduction reduce : {roll.one_of({reduction::min, reduction::max}),
                                       roll.one_of({reduction::argmin, reduction::argmax})})
          ASSERT_EQ(
              check_axes(layout, type, kinds.at(kind), {.reduce = reduce, .skip_nan = roll.chance(0.5)}), "")
              << kind;
      }
    }
  }
}

TEST_F(Everyday, IntegersAtTheEndsOfTheirRangeInEveryView) {
  const std::tuple<dtype, long double, long double> ranges[] = {{dtype::boolean, 0, 1},
                                                                {dtype::int8, -128, 127},
                                                                {dtype::uint16, 0, 65535},
                                                                {dtype::int32, INT32_MIN, INT32_MAX},
                                                                {dtype::int64, INT64_MIN, INT64_MAX},
                                                                {dtype::uint64, 0, UINT64_MAX}};
  for (const auto& [type, least, most] : ranges) {
    for (const view& layout : views) {
      for (const reduction reduce :
           {reduction::sum, reduction::mean, reduction::min, reduction::argmin, reduction::argmax}) {
        const number_at value = [this, ends = std::pair{least, most},
                                 share = roll.one_of({0.0, 0.01, 0.5, 1.0})](int64_t) {
          return roll.chance(share) ? ends.first : ends.second;
        };
        ASSERT_EQ(check_axes(layout, type, value, {reduce}), "");
      }
    }
  }
}

TEST_F(Everyday, LinesWhoseScaleChangesOnTheWay) {
  const view line{{8000}, {1}, {0}};
  for (const int change : {-80, -3, 2, 3, 12, 80, 959, 1020}) {
    // The second part cancels, so that the first decides the sum.
    const number_at value = [&](int64_t at) {
      return at < 4000 ? ordinary()
                       : std::ldexp(at < 6000 ? 1 + at % 1000 / 1001.0L : -1 - at % 1000 / 1001.0L, change);
    };
    EXPECT_EQ(check_axes(line, dtype::float64, value, {}), "") << change;
  }
  for (const long double later : {1.0L, -0x1p1023L, -HUGE_VALL, std::nanl("")}) {
    const number_at value = [&](int64_t at) { return at == 5 ? HUGE_VALL : at >= 7900 ? later : ordinary(); };
    EXPECT_EQ(check_axes(line, dtype::float64, value, {}), "") << later;
  }
}

TEST_F(Everyday, ThreadsShareAFewLongPanels) {
  const view large[] = {{{280'000}, {1}, {0}},
                        {{7000, 40}, {41, 1}, {0}},
                        {{500, 560}, {1, 500}, {0, 1}},
                        {{28'000, 10}, {10, 1}, {1}}};
  const auto kinds = kinds_of(dtype::float64);
  const number_at few_values = [&](int64_t) { return roll.below(3000); };
  for (const view& layout : large) {
    ASSERT_EQ(check_axes(layout, dtype::float32, kinds.at("few specials"),
                         {.reduce = reduction::mean, .skip_nan = true}),
              "");
    // Only the first half's exact sum is left, which no enclosure settles.
    const number_at cancelling = [&](int64_t at) {
      return at < 140'000 ? ordinary() : at / 40 % 2 == 0 ? 0x1p200L : -0x1p200L;
    };
    ASSERT_EQ(check_axes(layout, dtype::float64, cancelling, {}), "");
    ASSERT_EQ(check_axes(layout, dtype::float64, few_values, {reduction::argmax}), "");
    ASSERT_EQ(check_axes(layout, dtype::int64, few_values, {}), "");
  }
}

TEST_F(Everyday, ScattersOfEveryKindOfFloat) {
  for (const dtype type : floats) {
    for (const auto& [kind, value] : kinds_of(type)) {
      for (const auto& [rows, bins, width] : {std::array{1500, 300, 1}, {150, 40, 11}, {300, 3000, 1}}) {
        for (const bool accumulate : {false, true}) {
          const host_array out =
              laid_out(accumulate ? type : floats[roll.below(4)], {bins, width}, {width, 1}, value);
          const bin_rule rule{roll.one_of({reduction::sum, reduction::sum, reduction::mean}), accumulate,
                              roll.chance(0.3)};
          ASSERT_EQ(check_scatter(rows, type, value, out, rule, 3), "") << kind;
        }
      }
    }
  }
}

TEST_F(Everyday, ThreadsAddOpenBinsAgain) {
  const auto kinds = kinds_of(dtype::float64);
  for (const int64_t bins : {2000, 140'000}) {
    const host_array out = host_array::blank(dtype::float64, {bins, 1});
    EXPECT_EQ(check_scatter(230'000, dtype::float64, kinds.at("cancelling"), out, {}), "");
  }
}

TEST_F(Everyday, ASmallBatchJoinsAnOutputOfAnyStrideOrOverflowsAndLeavesIt) {
  for (const dtype type : {dtype::int8, dtype::int32, dtype::float16}) {
    for (const reduction reduce : {reduction::sum, reduction::max}) {
      for (const int64_t most : {3, 100}) {
        const number_at value = [&](int64_t) { return roll.between(-most, most); };
        EXPECT_EQ(
            check_scatter(200, type, value, laid_out(type, {4000, 2}, {-2, 9000}, value), {reduce, true}, 50),
            "");
      }
    }
  }
}

TEST_F(Everyday, GroupsKeysThatRepeatSeldomOrOftenOrCluster) {
  constexpr int64_t length = 140'000;
  const auto spread = [](int64_t number) { return static_cast<int64_t>(number * 0x9e3779b97f4a7c15U); };
  const std::function<int64_t(int64_t)> shapes[] = {
      spread, [&](int64_t) { return spread(roll.below(5000)); },
      [&](int64_t) { return roll.chance(0.3) ? 7 : spread(roll.below(length)); },
      [&](int64_t at) {
        return at < 2 ? (at == 0 ? INT64_MIN : INT64_MAX) : (roll.below(7) << 48) + roll.below(length);
      },
      [&](int64_t) { return spread(roll.below(length)) >> roll.below(64); }};
  for (const auto& key_at : shapes) {
    std::vector<int64_t> keys(length);
    std::vector<int64_t> positions(length);
    std::map<int64_t, int64_t> expected;
    for (int64_t at = 0; at < length; ++at) expected[keys[at] = key_at(at)] += positions[at] = at;
    for (const int threads : {1, 3}) {
      set_num_threads(threads);
      const auto [distinct, sums] = group_by(where, keys, positions);
      const std::vector<element_bits> found_keys = read(distinct).elements();
      const std::vector<element_bits> found_sums = read(sums).elements();
      ASSERT_EQ(found_keys.size(), expected.size());
      for (std::size_t at = 0; const auto& [key, sum] : expected) {
        ASSERT_EQ(static_cast<int64_t>(found_keys[at]), key);
        ASSERT_EQ(static_cast<int64_t>(found_sums[at++]), sum);
      }
    }
  }
}

}  // namespace
}  // namespace samebits::test

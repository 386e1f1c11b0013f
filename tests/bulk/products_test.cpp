// The C++ calls with exact products. random_jobs_test.cpp checks random ones against an oracle.
#include <cmath>

#include "api/run_job.hpp"
#include "bulk/backend.hpp"
#include "core/finish/finish_products.hpp"
#include "samebits/complex.hpp"
#include "support/dice.hpp"

namespace samebits::test {
namespace {

using Products = BackendTest;

TEST_P(Products, DotSurvivesOverflowOnTheWay) {
  const placed_array out = blank(f64, {});
  dot(where, put(f64, {0x1p1000, 3, -0x1p1000}), put(f64, {0x1p1000, 2, 0x1p1000}), out);
  EXPECT_EQ(out.read().elements(), array_of(f64, {6}).elements());
}

TEST_P(Products, SpreadsAndNormsGoAlongAxes) {
  const placed_array x = put(f32, {3, 4, 0x1p23, 0x1p23 + 6}, {2, 2});
  const placed_array out = blank(f32, {2});
  var(where, x, out, {.axes = extents{1}, .ddof = 1});
  EXPECT_EQ(out.read(), array_of(f32, {0.5, 18}));
  samebits::std(where, x, out, {.axes = extents{1}});
  EXPECT_EQ(out.read(), array_of(f32, {0.5, 3}));
  norm(where, put(i32, {3, 5, 4, 12}, {2, 2}), out, {.axes = extents{0}});
  EXPECT_EQ(out.read(), array_of(f32, {5, 13}));
}

// A scatter that adds every square as an integer, and divides the long way.
host_array scattered_in_limbs(const host_array& values, const std::vector<long double>& keys,
                              const dims& shape, const scatter_options& options) {
  host_array out = host_array::blank(values.type, shape);
  const detail::product_format format{values.type, values.type, true};
  const std::vector<element_bits> numbers = values.elements();
  const std::size_t width = numbers.size() / keys.size();
  std::vector<detail::exact_bin> bins(shape[0] * width);
  for (std::size_t at = 0; at < numbers.size(); ++at)
    bins[static_cast<std::size_t>(keys[at / width]) * width + at % width].add(
        format, element_of(format, {numbers[at], numbers[at]}));
  detail::job_finish finish =
      finish_for(detail::spec_of(options.reduce), values.type, values.type, {.ddof = options.ddof});
  std::vector<element_bits> results(bins.size());
  for (std::size_t bin = 0; bin < bins.size(); ++bin) {
    finish.out.data = reinterpret_cast<std::byte*>(&results[bin]);
    bins[bin].finish(finish, 0);
  }
  out.assign(results);
  return out;
}

TEST_P(Products, SquaresByKeyAgreeWithLimbs) {
  constexpr int length = 60'000;
  constexpr int bins = 5000;
  dice roll{3};
  const auto value_at = [&](int style, int at, int reach) -> long double {
    const long double ordinary = 2 * roll.fraction() - 1;
    if (style == 0) return at % 20'011 == 5 ? NAN : at % 20'011 == 6 ? -INFINITY : ordinary;
    if (style == 1) return 1000 + roll.below(3);
    return std::ldexp(ordinary, static_cast<int>(roll.between(-reach, reach)));
  };
  for (const auto& [type, reach] : {std::pair{f32, 125}, {f64, 1020}}) {
    for (int style = 0; style < 3; ++style) {
      std::vector<long double> numbers;
      std::vector<std::int32_t> keys;
      for (int at = 0; at < length; ++at) {
        numbers.push_back(value_at(style, at, reach));
        // A sorted stretch, a hot key, and keys at random.
        keys.push_back(at < 10'000 ? at / 30 : at < 50'000 ? 4000 : static_cast<int>(roll.below(bins)));
      }
      const host_array values = array_of(type, numbers);
      const std::vector<long double> listed(keys.begin(), keys.end());
      for (const reduction reduce : {reduction::var, reduction::norm}) {
        const host_array expected = scattered_in_limbs(values, listed, {bins}, {.reduce = reduce});
        const placed_array found = blank(type, {bins});
        scatter(where, put(values), put(i32, listed), found, {.reduce = reduce});
        EXPECT_EQ(found.read(), expected) << "style " << style << ", " << name_of(reduce);
      }
    }
  }
}

TEST_P(Products, SpreadsOfFewBinsAndOfRowsAgreeWithLimbs) {
  constexpr int elements = 36'000;
  dice roll{5};
  const auto ordinary = [&]() -> long double { return 2 * roll.fraction() - 1; };
  const std::function<long double()> styles[] = {
      [&] { return roll.chance(0.3) ? -0.0L : 40 * ordinary(); },
      [&] { return roll.chance(0.001) ? INFINITY : ordinary(); },
      [&] { return -0x1p23L - roll.below(2); },
      [&] { return 4097.0L * roll.below(2); },
      [&] { return 0x1p-125L * ordinary(); },
      [&] { return 0x1p127L * ordinary(); },
      [] { return 0.1L; },
  };
  for (const auto& [type, width, bins] : {std::tuple{f32, 1, 20}, {f64, 1, 20}, {f32, 9, 1000}}) {
    std::vector<long double> keys(elements / width);
    std::ranges::generate(keys, [&, size = bins] { return roll.below(size); });
    for (const auto& style : styles) {
      std::vector<long double> numbers(elements);
      std::ranges::generate(numbers, style);
      const host_array values = array_of(type, numbers, {elements / width, width});
      for (const scatter_options& options :
           {scatter_options{.reduce = reduction::var}, {.reduce = reduction::std, .ddof = 1}}) {
        const host_array expected = scattered_in_limbs(values, keys, {bins, width}, options);
        const placed_array found = blank(type, {bins, width});
        scatter(where, put(values), put(i64, keys), found, options);
        EXPECT_EQ(found.read(), expected) << values.description() << ", style " << &style - styles;
      }
    }
  }
}

// No bound can settle the first line, whose huge products cancel. The second is ordinary.
TEST_P(Products, ALongDotThatCancelsJoinsItsOldResultOnce) {
  constexpr int length = 40'000;
  std::vector<long double> numbers(2 * length, 1);
  numbers[7] = 0x1p120L;
  numbers[8] = 0x1p60L;
  numbers[9] = 0x1p-20L;
  numbers[length - 2] = -0x1p60L;
  numbers[length - 1] = -0x1p120L;
  const placed_array out = put(f32, {5 - length, 10});
  dot(where, put(f32, numbers, {2, length}), put(f32, std::vector<long double>(2 * length, 1), {2, length}),
      out, {.axes = extents{1}, .accumulate = true});
  EXPECT_EQ(out.read(), array_of(f32, {0x1p-20L, length + 10}));

  numbers.resize(length);
  const placed_array alone = put(f32, {5 - length});
  dot(where, put(f32, numbers), put(f32, std::vector<long double>(length, 1)), alone, {.accumulate = true});
  EXPECT_EQ(alone.read(), array_of(f32, {0x1p-20L}));
}

// Long enough for several blocks, and with an end that fills no tile and no vector.
TEST_P(Products, ALongDotTakesEveryElementOnce) {
  constexpr int length = 50'003;
  std::vector<long double> numbers(length);
  long double squares = 0;
  for (int at = 0; at < length; ++at) squares += std::pow(numbers[at] = at % 101 - 50, 2);
  for (const dtype type : {bf16, f32, f64}) {
    const placed_array out = blank(f64, {1});
    dot(where, put(type, numbers), put(type, numbers), out);
    EXPECT_EQ(out.read(), array_of(f64, {squares}));
  }
}

TEST_P(Products, NumbersBesideAViewStayOutOfItsProducts) {
  for (const dtype type : {bf16, f32, f64}) {
    std::vector<long double> numbers(27, 3);
    numbers.front() = numbers.back() = NAN;
    const placed_array whole = put(type, numbers);
    const array_view inside(static_cast<const std::byte*>(whole.view().data()) + size_of(type), type, {25});
    EXPECT_EQ(reduced(reduction::norm, inside), array_of(type, {15}));
    const placed_array out = blank(type, {});
    dot(where, inside, inside, out);
    EXPECT_EQ(out.read().elements(), array_of(type, {225}).elements());
  }
}

// 2^53 copies of 2^26 and one of 2^26 + 2^27. The count is then no float64, and the variance is
// 2^54 * 2^53 / (2^53 + 1)^2 = 2 * (1 - 2^-52 + ...).
TEST_P(Products, AVarianceOfMoreValuesThanFloat64CanCount) {
  accumulator totals(where, 1, f64, reduction::var);
  totals.add(put(f64, {0x1p26}));
  for (int doubling = 0; doubling < 53; ++doubling) totals += totals;
  totals.add(put(f64, {0x1p26 + 0x1p27}));
  EXPECT_EQ(read(totals.result()), array_of(f64, {2 - 0x1p-51L}));
}

TEST_P(Products, ScatterIsASparseProduct) {
  const grouping rows = grouping::from_offsets(where, put(i32, {0, 2, 2, 3}));
  const placed_array columns = put(i32, {0, 1, 1});
  const placed_array weights = put(f32, {2, -1, 0.5});
  const placed_array out = blank(f32, {3, 2});
  scatter(where, put(f32, {1, 2, 10, 20}, {2, 2}), rows, out, {.gather = columns, .weights = weights});
  EXPECT_EQ(out.read(), array_of(f32, {-8, -16, 0, 0, 5, 10}, {3, 2}));
}

TEST_P(Products, BadOptionsWriteNothing) {
  const placed_array x = put(i64, {0x1p62, 0x1p62});
  const placed_array out = put(i64, {7});
  EXPECT_TRUE(has_text(error_of(where, [&] { dot(where, x, x, out); }), "overflow_error"));
  EXPECT_TRUE(has_text(error_of(where, [&] { var(where, x, out, {.ddof = -1}); }), "ddof is -1"));
  EXPECT_TRUE(has_text(error_of(where, [&] { var(where, x, out); }), "cannot be stored as int64"));
  EXPECT_EQ(out.read(), array_of(i64, {7}));
}

TEST_P(Products, ABadIndexAmongElementsIsNamedAsTheCallerGaveIt) {
  const placed_array out = put(f32, {7, 7, 7, 7}, {2, 2});
  const auto call = [&] {
    scatter(where, put(f32, {1, 2, 3, 4}, {2, 2}), put(i32, {0, 1, 5, 0}, {2, 2}), out,
            {.reduce = reduction::norm});
  };
  EXPECT_TRUE(has_text(error_of(where, call), "index[2] is 5, outside 0..1"));
  EXPECT_EQ(out.read(), array_of(f32, {7, 7, 7, 7}, {2, 2}));
}

TEST_P(Products, AccumulatorsKeepTheirDdof) {
  accumulator totals(where, 1, f64, reduction::var, 1);
  totals.add(put(f64, {0x1p52, 0x1p52 + 1}));
  accumulator more = accumulator::from_bytes(where, totals.to_bytes());
  more += totals;
  more.add(put(f64, {0x1p52 + 3}));
  EXPECT_EQ(read(more.result()), array_of(f64, {1.5}));
}

TEST_P(Products, GroupsByColumns) {
  const placed_array first = put(f32, {0.5, -0.0L, 0.5, 0});
  const placed_array second = put(i32, {2, 9, 1, 9});
  const group_table table = group_by_columns(where, {first, second}, put(f64, {1, 2, 3, 6}),
                                             {{.reduce = reduction::sum}, {.reduce = reduction::std}});
  EXPECT_EQ(read(table.keys[0]), array_of(f32, {0, 0.5, 0.5}));
  EXPECT_EQ(read(table.keys[1]), array_of(i32, {9, 1, 2}));
  EXPECT_EQ(read(table.results[0]), array_of(f64, {8, 3, 1}));
  EXPECT_EQ(read(table.results[1]), array_of(f64, {2, 0, 0}));
}

TEST_P(Products, ComplexPartsAreReducedApart) {
  const placed_array x = put(f64, {0x1p100, 1, 3, 2, -0x1p100, 6}, {3, 2});
  const complex_view numbers(static_cast<const std::complex<double>*>(x.view().data()), {3});
  const placed_array out = blank(f64, {2});
  auto* const result = static_cast<std::complex<double>*>(out.view().data());
  sum(where, numbers, result);
  EXPECT_EQ(out.read(), array_of(f64, {3, 9}));
  scatter(where, numbers, put(i32, {0, 0, 0}), {result, {1}}, {.reduce = reduction::mean});
  EXPECT_EQ(out.read(), array_of(f64, {1, 3}));
}

SAMEBITS_ON_EVERY_BACKEND(Products);

}  // namespace
}  // namespace samebits::test

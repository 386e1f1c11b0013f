// Scatters made to mislead a sample, fill a word, or crowd one key, against the oracle.
#include <cmath>
#include <numeric>

#include "bulk/backend.hpp"
#include "support/bin_oracle.hpp"
#include "support/dice.hpp"

namespace samebits::test {
namespace {

using number_at = std::function<long double(int64_t)>;

std::vector<long double> numbers(int64_t count, const number_at& make) {
  std::vector<long double> made(count);
  for (int64_t at = 0; at < count; ++at) made[at] = make(at);
  return made;
}

class HardScatters : public BackendTest {
 protected:
  static constexpr int64_t length = 20'000;

  long double ordinary() { return 2 * roll.fraction() - 1; }
  number_at uniform_keys(int64_t bins) {
    return [this, bins](int64_t) { return roll.below(bins); };
  }

  // `out` is bins x width.
  void expect_oracles_bits(dtype type, const number_at& value, const number_at& key, const host_array& out,
                           const bin_rule& rule = {}, int64_t rows = length) {
    const int64_t width = out.shape[1];
    const host_array values = array_of(type, numbers(rows * width, value), {rows, width});
    const std::vector<long double> keys = numbers(rows, key);
    std::vector<binned_element> elements;
    for (const element_bits bits : values.elements()) {
      const int64_t at = std::ssize(elements);
      elements.push_back({static_cast<int64_t>(keys[at / width]) * width + at % width, at / width, bits});
    }
    const placed_array placed = put(out);
    const std::string error = error_of(where, [&] {
      scatter(where, put(values), put(i64, keys), placed,
              {.reduce = rule.reduce, .accumulate = rule.accumulate});
    });
    EXPECT_EQ(difference({error, {placed.read()}}, reduce_by_oracle(elements, type, rule, out)), "")
        << values.description() << " into " << out.description();
  }

  dice roll{7};
};

TEST_P(HardScatters, OutliersThatASampleMisses) {
  for (const dtype type : {bf16, f32, f64}) {
    const number_at value = [&](int64_t at) {
      return at == 4321 ? 0x1p100L : at == 17'777 ? -0x1p-120L : ordinary();
    };
    expect_oracles_bits(type, value, uniform_keys(3000), host_array::blank(type, {3000, 1}));
  }
}

TEST_P(HardScatters, OutliersThatCancelLeaveTheRest) {
  const number_at value = [&](int64_t at) {
    return at == 10 ? 0x1p1000L : at == 3010 ? -0x1p1000L : ordinary();
  };
  expect_oracles_bits(
      f64, value, [](int64_t at) { return at % 3000; }, host_array::blank(f64, {3000, 1}));
}

TEST_P(HardScatters, AnOutlierDecidesATie) {
  constexpr int64_t bins = 4000;
  for (const auto& [type, half_unit] : {std::pair{f32, 0x1p-24L}, {f64, 0x1p-53L}}) {
    const number_at value = [&, half = half_unit](int64_t at) {
      if (at < 2 * bins) return at < bins ? 1 : half;
      return at == 2 * bins + 5 ? 0x1p-140L : at == 2 * bins + 6 ? -0x1p-140L : 0;
    };
    const number_at key = [](int64_t at) { return at % bins; };
    expect_oracles_bits(type, value, key, host_array::blank(type, {bins, 1}));
    expect_oracles_bits(type, value, key, host_array::blank(type, {bins, 1}), {.reduce = reduction::mean});
  }
}

TEST_P(HardScatters, IndicesThatOneClusterJustHolds) {
  for (const auto& shape :
       {std::pair{1, 4096}, {100, 1023}, {1025, 4096}, {4097, 12'288}, {65'536, 1500}, {65'537, 700}}) {
    const int64_t rows = shape.first;
    const int64_t bins = shape.second;
    const number_at sorted = [&](int64_t at) { return at * bins / rows; };
    const number_at falls_at_the_end = [&](int64_t at) { return at + 1 < rows ? sorted(at) : 0; };
    const number_at mostly_last = [&](int64_t) { return roll.chance(0.9) ? bins - 1 : roll.below(bins); };
    for (const number_at& key : {sorted, falls_at_the_end, mostly_last, uniform_keys(bins)})
      expect_oracles_bits(
          f32, [&](int64_t) { return ordinary(); }, key, host_array::blank(f32, {bins, 2}), {}, rows);
  }
}

TEST_P(HardScatters, ALongSegmentWhoseSumStopsBeingExactPartWay) {
  constexpr int64_t width = 33;
  const number_at value = [&](int64_t at) -> long double {
    if (at % width % 2 != 0 || at / width % 1000 < 600) return roll.below(100);
    return at / width % 1000 < 800 ? 0x1p70L : -0x1p70L;
  };
  expect_oracles_bits(
      f32, value, [](int64_t at) { return at / 1000; }, host_array::blank(f32, {4, width}), {}, 4000);
}

// A GPU hashes up to 16,384 distinct keys, and marks a free slot with the least.
TEST_P(HardScatters, SparseKeysThatFillAHashSet) {
  for (const int64_t count : {5000, 16'384, 16'385}) {
    std::vector<int64_t> distinct{INT64_MIN, INT64_MIN + 1};
    while (std::ssize(distinct) < count)
      distinct.push_back(distinct.back() + 1 + roll.below(int64_t{1} << 49));
    std::vector<int64_t> keys(2'300'001);
    std::vector<int64_t> counts(count);
    for (int64_t at = 0; at < std::ssize(keys); ++at) {
      // Half of them come only at the end.
      const int64_t left = std::ssize(keys) - at - 1;
      const int64_t rank = left < count ? left : roll.below(count / 2);
      keys[at] = distinct[rank];
      ++counts[rank];
    }
    const groups found = group_by(where, buffer::from_host(where, keys));
    EXPECT_EQ(found.keys.to_vector<int64_t>(), distinct);
    EXPECT_EQ(found.results.to_vector<int64_t>(), counts);
  }
}

TEST_P(HardScatters, ExponentsOfEveryScale) {
  for (const auto& [type, reach] : {std::pair{f32, 120}, {f64, 60}, {f64, 1000}}) {
    const number_at value = [&, most = reach](int64_t) {
      return std::ldexp(ordinary(), static_cast<int>(roll.between(-most, most)));
    };
    expect_oracles_bits(type, value, uniform_keys(500), host_array::blank(type, {500, 3}));
  }
}

TEST_P(HardScatters, WordsFilledToTheirLastBit) {
  for (const auto& [type, precision] : {std::pair{f32, 24}, {f64, 53}}) {
    const long double all_ones = 2 - std::ldexp(1.0L, 1 - precision);
    for (const int64_t rows : {(1 << 15) - 1, 1 << 15}) {
      // The small terms pull the digits down, so that the large ones fill them.
      const number_at value = [&](int64_t at) { return -std::ldexp(all_ones, at % 50 == 0 ? -30 : 0); };
      expect_oracles_bits(
          type, value, [](int64_t) { return 1500; }, host_array::blank(type, {2000, 1}), {}, rows);
    }
  }
  const number_at largest = [](int64_t at) { return at < length / 2 ? INT64_MAX : -INT64_MAX; };
  expect_oracles_bits(
      i64, largest, [](int64_t at) { return at % 2; }, host_array::blank(i64, {2000, 1}));
}

TEST_P(HardScatters, TermsAtBothEndsOfTheRange) {
  for (const auto& [type, exponent] :
       {std::pair{f32, 127}, {f32, -135}, {f64, 1023}, {f64, 960}, {f64, -1050}}) {
    const number_at value = [&, scale = exponent](int64_t) { return std::ldexp(ordinary(), scale); };
    expect_oracles_bits(type, value, uniform_keys(1500), host_array::blank(type, {1500, 1}), {}, 6000);
  }
}

TEST_P(HardScatters, KeysThatClusterOrCrowdOneRange) {
  const number_at clustered = [&](int64_t at) { return at / 1000 * 100 + roll.below(100); };
  const number_at crowded = [&](int64_t) {
    return roll.chance(0.9) ? 700 + roll.below(3) : roll.below(2000);
  };
  for (const number_at& key : {clustered, crowded})
    expect_oracles_bits(
        f32, [&](int64_t) { return ordinary(); }, key, host_array::blank(f32, {2000, 4}));
}

TEST_P(HardScatters, LocalKeysWithAnOutlierAndAJump) {
  constexpr int64_t bins = 5000;
  const number_at key = [&](int64_t at) {
    return at == 12'345 ? 0 : std::min(bins - 1, at / 4 + roll.below(3));
  };
  for (const dtype type : {f32, f64}) {
    const number_at value = [&](int64_t at) { return at == 777 ? 0x1p90L : ordinary(); };
    for (const reduction reduce : {reduction::sum, reduction::mean, reduction::argmax})
      expect_oracles_bits(type, value, key,
                          host_array::blank(reduce == reduction::argmax ? i64 : type, {bins, 1}),
                          {.reduce = reduce});
  }
}

TEST_P(HardScatters, KeysThatAreSortedInPart) {
  const number_at two_runs = [](int64_t at) { return at % (length / 2) / 5; };
  const number_at shuffled_end = [&](int64_t at) { return at < length - 500 ? at / 10 : roll.below(2000); };
  for (const number_at& key : {two_runs, shuffled_end})
    expect_oracles_bits(
        f32, [&](int64_t) { return ordinary(); }, key, host_array::blank(f32, {2000, 4}));
}

// Small whole numbers put many sums and means on a tie, and a rare tiny term then decides it.
TEST_P(HardScatters, RowsOnATieOrJustBesideIt) {
  for (const auto& [type, precision] : {std::pair{f32, 24}, {bf16, 8}}) {
    const long double large = std::ldexp(1.0L, precision - 1);
    const number_at value = [&](int64_t) -> long double {
      return roll.chance(0.05) ? std::ldexp(ordinary(), -70) : large + roll.below(8);
    };
    for (const int64_t width : {1, 8, 64}) {
      for (const reduction reduce : {reduction::sum, reduction::mean}) {
        expect_oracles_bits(type, value, uniform_keys(100), host_array::blank(type, {100, width}),
                            {.reduce = reduce}, 700);
      }
    }
  }
}

// An odd number of bins starts each line at another alignment, and the most need several blocks.
TEST_P(HardScatters, LinesWithAnIndexEach) {
  constexpr int64_t lines = 5;
  constexpr int64_t line = 2500;
  for (const auto& [type, bins] : {std::pair{bf16, 3001}, {f32, 40'001}, {f64, 3001}}) {
    const host_array values = array_of(
        type,
        numbers(lines * line,
                [&](int64_t at) -> long double {
                  if (at / line == 1)
                    return std::ldexp(ordinary(), static_cast<int>(roll.between(-120, 120)));
                  if (at / line == 2)
                    return at % 5 == 0 ? 0x1p-100L : at % 5 == 1 ? 0x1p100L : at % 5 == 2 ? -0x1p100L : 0.75L;
                  return at % 997 == 0 ? NAN : ordinary();
                }),
        {lines, line});
    const std::vector<long double> keys = numbers(lines * line, [&, size = bins](int64_t at) {
      return at / line == 0 ? size - 1 : at / line == 2 ? at % line / 5 : roll.below(size);
    });
    std::vector<binned_element> elements;
    for (const element_bits bits : values.elements()) {
      const int64_t at = std::ssize(elements);
      elements.push_back({at / line * bins + static_cast<int64_t>(keys[at]), at % line, bits});
    }
    const host_array old =
        array_of(type, numbers(lines * bins, [&](int64_t) { return ordinary(); }), {lines, bins});
    for (const bin_rule& rule : {bin_rule{}, {.reduce = reduction::mean}, {.accumulate = true}}) {
      const placed_array out = put(old);
      const std::string error = error_of(where, [&] {
        scatter(where, put(values), put(i64, keys, {lines, line}), out,
                {.reduce = rule.reduce, .axis = 1, .accumulate = rule.accumulate});
      });
      EXPECT_EQ(difference({error, {out.read()}}, reduce_by_oracle(elements, type, rule, old)), "");
    }

    std::vector<long double> last_is_bad = keys;
    last_is_bad.back() = bins;
    const placed_array out = put(old);
    EXPECT_TRUE(has_text(
        error_of(where,
                 [&] {
                   scatter(where, put(values), put(i64, last_is_bad, {lines, line}), out, {.axis = 1});
                 }),
        "index_error"));
    EXPECT_EQ(out.read(), old);
  }
}

// Wide enough for the CPU's panels, and the last for two of them. Key 7 has several blocks of rows.
TEST_P(HardScatters, WideRowsWhoseLargestTermsCancel) {
  for (const auto& [type, width] : {std::pair{f32, 131}, {f64, 131}, {f32, 1030}}) {
    constexpr int64_t rows = 120;
    const number_at value = [&, columns = width, is_wide = type == f64](int64_t at) -> long double {
      if (at % columns % 9 == 0 && at / columns < 2) return at < columns ? 0x1p100L : -0x1p100L;
      if (at % columns == 5) return at / columns % 30 == 4 ? INFINITY : 0x1p1000L * is_wide;
      return at % 1009 == 1 ? NAN : ordinary();
    };
    const number_at key = [&](int64_t at) { return at < 50 ? 7 : roll.below(40); };
    const host_array old =
        array_of(type, numbers(40 * width, [&](int64_t) { return ordinary(); }), {40, width});
    for (const bin_rule& rule : {bin_rule{}, {.reduce = reduction::mean}, {.accumulate = true}})
      expect_oracles_bits(type, value, key, old, rule, rows);
  }
}

TEST_P(HardScatters, MostRowsStayEmpty) {
  for (const dtype type : {bf16, f32}) {
    const host_array old = array_of(type, numbers(80'000, [&](int64_t) { return ordinary(); }), {10'000, 8});
    for (const reduction reduce : {reduction::sum, reduction::mean, reduction::min}) {
      for (const bool accumulate : {false, true}) {
        if (accumulate && reduce == reduction::mean) continue;
        expect_oracles_bits(
            type, [&](int64_t) { return ordinary(); }, uniform_keys(10'000), old,
            {.reduce = reduce, .accumulate = accumulate}, 1500);
      }
    }
  }
}

TEST_P(HardScatters, MostRowsOfAWholeWarpStayEmpty) {
  const host_array old = array_of(f32, numbers(128'128, [&](int64_t) { return ordinary(); }), {1001, 128});
  const number_at key = [&](int64_t at) { return at % 3 == 0 ? 1000 : roll.below(1000); };
  for (const bool accumulate : {false, true})
    expect_oracles_bits(
        f32, [&](int64_t) { return ordinary(); }, key, old, {.accumulate = accumulate}, 200);
}

TEST_P(HardScatters, AFewKeysTakeMostRows) {
  const number_at key = [&](int64_t) { return roll.chance(0.8) ? 97 * roll.up_to(20) : roll.below(2000); };
  for (const int64_t width : {1, 5, 32}) {
    for (const reduction reduce : {reduction::sum, reduction::mean, reduction::argmax}) {
      expect_oracles_bits(
          f32, [&](int64_t) { return ordinary(); }, key,
          host_array::blank(result_type(reduce, f32), {2000, width}), {reduce}, 6000);
    }
  }
}

TEST_P(HardScatters, OneKeyTakesEveryWideRow) {
  for (const dtype type : {f16, bf16, f32, f64})
    expect_oracles_bits(
        type, [&](int64_t) { return ordinary(); }, [](int64_t) { return 2; },
        host_array::blank(type, {4, 264}), {}, 300);
}

TEST_P(HardScatters, SpecialValuesReachOnlyTheirOwnBins) {
  const number_at value = [&](int64_t) {
    return roll.chance(0.02) ? roll.one_of<long double>({NAN, INFINITY, -INFINITY}) : ordinary();
  };
  for (const dtype type : {f16, f32, f64})
    expect_oracles_bits(type, value, uniform_keys(1100), host_array::blank(type, {1100, 2}));
}

TEST_P(HardScatters, TermsThatCancelStillChangeAnOldNegativeZero) {
  const number_at old = [](int64_t at) { return at % 3 == 0 ? -0.0L : at; };
  expect_oracles_bits(
      f32, [](int64_t at) { return at % 2 == 0 ? 5 : -5; }, [](int64_t at) { return at / 2 % 1500; },
      array_of(f32, numbers(3000, old), {3000, 1}), {.accumulate = true});
}

TEST_P(HardScatters, ASmallBatchIntoALargeTable) {
  for (const bool accumulate : {false, true}) {
    const host_array old = array_of(f32, numbers(120'000, [&](int64_t) { return ordinary(); }), {40'000, 3});
    expect_oracles_bits(
        f32, [&](int64_t) { return ordinary(); }, [&](int64_t) { return 131 * roll.below(300); }, old,
        {.accumulate = accumulate}, 700);
  }
}

TEST_P(HardScatters, ALateBadIndexLeavesEveryResultAsItWas) {
  for (const int64_t width : {1, 32}) {
    const host_array before = array_of(f32, std::vector<long double>(5000 * width, 7), {5000, width});
    const placed_array out = put(before);
    const placed_array keys =
        put(i64, numbers(length, [](int64_t at) { return at + 1 < length ? at / 4 : 5000; }));
    const placed_array values = put(f32, std::vector<long double>(length * width, 1), {length, width});
    EXPECT_TRUE(
        has_text(error_of(where, [&] { scatter(where, values, keys, out); }), "index[19999] is 5000"));
    EXPECT_EQ(out.read(), before);
  }
}

SAMEBITS_ON_EVERY_BACKEND(HardScatters);

using LongScatters = BackendTest;

// Long enough for each block to group several ranges from thousands of tiles, and for a line to be
// partitioned.
TEST_P(LongScatters, EachKeyTakesItsOwnPositions) {
  constexpr int64_t length = 13'000'003;
  constexpr int64_t bins = 1'500'000;
  dice roll(3);
  const std::function<int64_t(int64_t)> shapes[] = {
      [&](int64_t) { return roll.below(bins); }, [&](int64_t at) { return at / 9 + roll.below(3); },
      [&](int64_t at) { return at < length / 2 ? at / 9 : roll.below(bins); },
      [&](int64_t) { return roll.chance(0.2) ? 5 : roll.below(1000); }};
  std::vector<int64_t> positions(length);
  std::iota(positions.begin(), positions.end(), 0);
  const buffer values = buffer::from_host(where, positions);
  for (const auto& key_at : shapes) {
    std::vector<int64_t> keys(length);
    std::vector<int64_t> sums(bins);
    for (int64_t at = 0; at < length; ++at) sums[keys[at] = key_at(at)] += at;
    const buffer out(where, i64, {bins});
    scatter(where, values, buffer::from_host(where, keys), out);
    EXPECT_TRUE(out.to_vector<int64_t>() == sums);
  }
}

INSTANTIATE_TEST_SUITE_P(, LongScatters,
                         testing::Values(backend{true}, backend{true, detail::strategy::segments}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace samebits::test

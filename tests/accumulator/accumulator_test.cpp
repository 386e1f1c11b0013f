#include <cmath>
#include <limits>
#include <tuple>

#include "accumulator/totals_support.hpp"
#include "support/bin_oracle.hpp"
#include "support/random_data.hpp"

namespace samebits::test {
namespace {

// Random data in random batches, some of them empty.
struct batched_data {
  explicit batched_data(std::uint64_t seed) {
    dice roll(seed);
    type = roll.chance(0.6) ? random_float_type(roll) : random_type(roll);
    rule.reduce = roll.one_of({reduction::sum, reduction::sum, reduction::sum, reduction::mean,
                               reduction::count, reduction::min, reduction::max});
    rule.skip_nan = roll.chance(0.2);
    // The larger tables keep only the limbs that the data uses.
    bins = roll.chance(0.3) ? roll.between(90'000, 100'000) : roll.up_to(300);
    for (int64_t count = roll.between(1, 4); count > 0; --count) {
      const int64_t length = roll.chance(0.15) ? 0 : roll.up_to(5000);
      const std::vector<element_bits> bits = random_values(roll, type, length).items;
      const std::vector<int64_t> keys = random_keys(roll, bins, length).items;
      for (int64_t at = 0; at < length; ++at) elements.push_back({keys[at], std::ssize(elements), bits[at]});
      batches.emplace_back(array_of_bits(type, bits), array_of_bits(i64, {keys.begin(), keys.end()}));
    }
  }

  void add(accumulator& to, std::size_t batch, const context& from) const {
    to.add(placed_array(from, batches[batch].first), placed_array(from, batches[batch].second),
           {.skip_nan = rule.skip_nan});
  }

  dtype type;
  bin_rule rule;
  int64_t bins;
  std::vector<binned_element> elements;
  std::vector<std::pair<host_array, host_array>> batches;
};

using AccumulatorBatches = BackendTest;

TEST_P(AccumulatorBatches, StreamedMergedAndAllReducedGiveTheOraclesBitsAndTheSameBytes) {
  for (std::uint64_t round = 0; round < setting("SAMEBITS_ACCUMULATOR_ROUNDS", 25); ++round) {
    const std::uint64_t seed = 16 * round + static_cast<int>(GetParam().forced);
    SCOPED_TRACE("seed " + std::to_string(seed));
    const batched_data data(seed);
    const accumulator empty(where, data.bins, data.type, data.rule.reduce);
    accumulator streamed = empty;
    accumulator merged = empty;
    accumulator backwards(context::cpu(), data.bins, data.type, data.rule.reduce);
    std::vector<accumulator> parts(data.batches.size(), empty);
    for (std::size_t batch = 0; batch < parts.size(); ++batch) {
      data.add(streamed, batch, where);
      data.add(parts[batch], batch, context::cpu());
      data.add(backwards, parts.size() - 1 - batch, context::cpu());
      merged = accumulator::from_bytes(where, parts[batch].to_bytes()) + merged;
    }

    const host_array before = host_array::blank(result_type(data.rule.reduce, data.type), {data.bins});
    const placed_array out = put(before);
    const std::string error = error_of(where, [&] { streamed.result(out); });
    ASSERT_EQ(
        difference({error, {out.read()}}, reduce_by_oracle(data.elements, data.type, data.rule, before)), "");
    const std::vector<std::byte> bytes = streamed.to_bytes();
    ASSERT_TRUE(merged.to_bytes() == bytes);
    ASSERT_TRUE(backwards.to_bytes() == bytes);
    ASSERT_TRUE(backwards.to(where).to_bytes() == bytes);
    ASSERT_TRUE(combined_by_state(parts).to_bytes() == bytes);
  }
}

SAMEBITS_ON_EVERY_BACKEND(AccumulatorBatches);

using Accumulator = BackendTest;

TEST_P(Accumulator, KeepsASmallTermBetweenTwoThatCancelWhateverTheCut) {
  const std::vector<double> values{1e100, 3, -1e100};
  for (const int64_t bins : {1, 1 << 16}) {
    for (std::size_t cut = 0; cut <= values.size(); ++cut) {
      accumulator first(where, bins, f64);
      accumulator second = first;
      first.add(std::span(values).first(cut), std::vector<int>(cut));
      second.add(std::span(values).subspan(cut), std::vector<int>(values.size() - cut));
      EXPECT_EQ((first + second).result().to_vector<double>()[0], 3);
    }
  }
}

TEST_P(Accumulator, OneBinNeedsNoIndexAndRoundsOnceToTheTypeAskedFor) {
  accumulator total(where, 1, f32);
  total.add(put(f32, {1, 0x1p-24}, {1, 2}));
  total.add(put(f32, {0x1p-80}));
  EXPECT_EQ(total.result().to_vector<float>()[0], 1 + 0x1p-23F);
  const placed_array wide = blank(f64, {});
  total.result(wide);
  EXPECT_EQ(wide.read().elements(), array_of(f64, {1 + 0x1p-24}).elements());
}

TEST_P(Accumulator, BinsMayBeRows) {
  accumulator means(where, {3, 2}, i32, reduction::mean);
  means.add(put(i32, {1, 10, 2, 20}, {2, 2}), put(i32, {2, 0}));
  means.add(put(i32, {4, 11}, {1, 2}), put(i32, {2}));
  EXPECT_EQ(read(means.result()), array_of(f64, {2, 20, NAN, NAN, 2.5, 10.5}, {3, 2}));
}

TEST_P(Accumulator, ABatchThatFailsAddsNothing) {
  for (const int64_t bins : {3, 1 << 16}) {
    accumulator total(where, bins, f64, reduction::mean);
    total.add(put(f64, {1, 2}), put(i32, {0, 1}));
    const std::vector<std::byte> before = total.to_bytes();
    const auto error_from = [&](const array_view& values, const array_view& index) {
      return error_of(where, [&] { total.add(values, index); });
    };
    EXPECT_TRUE(has_text(error_from(put(f64, {1e300, NAN, 5}), put(i32, {0, 1, -2})), "index[2] is -2"));
    EXPECT_TRUE(
        has_text(error_from(put(f32, {1}), put(i32, {0})), "is float32, but the accumulator takes float64"));
    EXPECT_TRUE(has_text(error_from(put(f64, {1}), put(i32, {0, 0})), "index has shape (2,)"));
    EXPECT_TRUE(total.to_bytes() == before);
    total.add(put(f64, {3, 9}), put(i32, {0, -1}), {.on_bad_index = bad_index::drop});
    EXPECT_EQ(total.result().to_vector<double>()[0], 2);
  }
}

// These are long enough for a GPU to work in the scratch that the accumulator keeps.
TEST_P(Accumulator, LongBatchesThatFailLeaveNothingForTheNext) {
  constexpr int per_bin = 64;
  for (const auto& [bins, reduce, expected] : {std::tuple{4096, reduction::sum, per_bin * (1.0 + 4 + 5 + 7)},
                                               {20'000, reduction::sum, per_bin * (1.0 + 4 + 5 + 7)},
                                               {4096, reduction::mean, (1.0 + 4 + 5 + 7) / 4},
                                               {4096, reduction::max, 7.0}}) {
    accumulator total(where, bins, f32, reduce);
    for (int batch = 1; batch <= 7; ++batch) {
      const bool fails = batch == 2 || batch == 3 || batch == 6;
      std::vector<float> values(std::size_t{per_bin} * bins, static_cast<float>(batch));
      std::vector<int> index(values.size());
      for (std::size_t at = 0; at < index.size(); ++at) index[at] = static_cast<int>(at % bins);
      const std::size_t bad = batch == 2 ? 0 : index.size() - batch;
      if (fails) {
        index[bad] = bins;
        values[1] = NAN;
        values[2] = 1e30F;
      }
      const auto add = [&] {
        total.add(values, index);
        total._wait_for_inputs();
      };
      if (fails) {
        EXPECT_THROW(add(), index_error) << bins << " bins, batch " << batch;
      } else {
        add();
      }
    }
    EXPECT_EQ(total.result().to_vector<float>(), std::vector(bins, static_cast<float>(expected)));
  }
}

TEST_P(Accumulator, RefusesToMergeAnotherKind) {
  accumulator total(where, 4, f32);
  const auto error_from = [&](const accumulator& other) { return error_of(where, [&] { total += other; }); };
  EXPECT_TRUE(has_text(error_from({where, 5, f32}), "shapes differ: (4,) and (5,)"));
  EXPECT_TRUE(has_text(error_from({where, 4, f64}), "types differ: float32 and float64"));
  EXPECT_TRUE(has_text(error_from({where, 4, f32, reduction::max}), "operations differ: sum and max"));
  if (where.is_cuda()) {
    EXPECT_TRUE(has_text(error_from({context::cpu(), 4, f32}), "move one with to()"));
  }
}

TEST_P(Accumulator, RefusesWhatItCannotBe) {
  EXPECT_THROW(accumulator(where, -1, f32), value_error);
  EXPECT_THROW(accumulator(where, {1 << 30, 1 << 30}, f32), value_error);
  EXPECT_THROW(accumulator(where, 2, f32, reduction::argmax), value_error);
  EXPECT_THROW(accumulator(where, 2, f32).add(put(f32, {1})), value_error);
  EXPECT_THROW(accumulator(where, 1, f32).result(blank(i64, {1})), type_error);
}

TEST_P(Accumulator, AnIntegerTotalMayLeaveInt64AndComeBack) {
  accumulator total(where, 1, i64);
  total.add(put(i64, {0x1p62, 0x1p62}));
  EXPECT_THROW(total.result().to_vector<int64_t>(), overflow_error);
  total.add(put(i64, {-0x1p62}));
  EXPECT_EQ(total.result().to_vector<int64_t>()[0], int64_t{1} << 62);
}

TEST_P(Accumulator, HoldsTwoToThe62OfTheLargestTermsAndReportsMore) {
  for (const dtype type : {f32, f64, i64, dtype::uint64}) {
    const long double largest = type == f32   ? std::numeric_limits<float>::max()
                                : type == f64 ? std::numeric_limits<double>::max()
                                : type == i64 ? lowest_of(type)
                                              : highest_of(type);
    accumulator mean(where, 1, type, reduction::mean);
    mean.add(put(type, {largest}));
    for (int doubling = 0; doubling < 62; ++doubling) mean += mean;
    EXPECT_THROW(mean += mean, overflow_error);
    EXPECT_THROW(mean.add(put(type, {1})), overflow_error);
    EXPECT_THROW(combined_by_state<accumulator>({mean, mean}), overflow_error);
    accumulator reloaded = accumulator::from_bytes(where, mean.to_bytes());
    EXPECT_THROW(reloaded += mean, overflow_error);
    EXPECT_EQ(read(reloaded.result()), array_of(type == f32 ? f32 : f64, {largest}));
  }
}

TEST_P(Accumulator, AMillionBinsOfOrdinaryFloat64TakeUnder64BytesEach) {
  constexpr int bins = 1 << 20;
  dice roll(1);
  std::vector<double> values(bins);
  std::vector<int64_t> index(bins);
  for (double& value : values) value = 1000 * (roll.fraction() - roll.fraction());
  for (int64_t& key : index) key = roll.below(bins);
  accumulator mean(where, bins, f64, reduction::mean);
  mean.add(values, index);
  EXPECT_LT(mean.nbytes(), 64 * bins);
  histogram_accumulator weights(where, {histogram_edges({bins, -1000, 1000})});
  weights.fill({values}, values);
  EXPECT_LT(weights.nbytes(), 64 * bins);
}

TEST_P(Accumulator, GrowsAndIsCut) {
  accumulator groups(where, 0, f64);
  groups._resize(2);
  groups.add(put(f64, {0.5, 7}), put(i32, {0, 1}));
  groups._resize(1 << 16);
  EXPECT_LT(groups.nbytes(), 64 << 16);
  groups.add(put(f64, {3, 9}), put(i32, {2, 4}));
  groups._resize(4);
  EXPECT_EQ(groups.result().to_vector<double>(), (std::vector{0.5, 7.0, 3.0, 0.0}));
}

TEST_P(Accumulator, CopiesOfAnEmptyOneAreIndependent) {
  for (const reduction reduce : {reduction::sum, reduction::count, reduction::max, reduction::var}) {
    const accumulator empty(where, 1, i32, reduce);
    const std::vector<std::byte> before = empty.to_bytes();
    accumulator fed = empty;
    accumulator merged = empty;
    fed.add(put(i32, {1, 2}));
    merged += fed;
    EXPECT_TRUE(merged.to_bytes() == fed.to_bytes());
    EXPECT_TRUE(empty.to_bytes() == before);
    EXPECT_FALSE(fed.to_bytes() == before);
  }
}

// In float32, 4097 * 4097 would be rounded to 16785408.
TEST_P(Accumulator, WeightsMultiplyExactlyAcrossBatchesAndFiles) {
  accumulator total(where, 2, f32, i32);
  total.add(put(f32, {4097, 0.5}), put(i32, {0, 1}), {.weights = put(i32, {4097, 3})});
  accumulator again = accumulator::from_bytes(where, total.to_bytes());
  again.add(put(f32, {16785408}), put(i32, {0}), {.weights = put(i32, {-1})});
  EXPECT_EQ(again.weight_type(), i32);
  EXPECT_EQ(read(again.result()), array_of(f32, {1, 1.5}));

  accumulator mean(where, 1, i32, f64, reduction::mean);
  mean.add(put(i32, {1, 5}), {.weights = put(f64, {0.25, 0.75})});
  EXPECT_EQ(read(combined_by_state<accumulator>({mean, mean}).result()), array_of(f64, {4}));
  EXPECT_THROW(mean.add(put(i32, {1})), value_error);
  EXPECT_THROW(mean += accumulator(where, 1, i32, reduction::mean), value_error);
}

TEST_P(Accumulator, GivesItsTotalsUnrounded) {
  accumulator spread(where, 2, i64, reduction::var);
  spread.add(put(i64, {-0x1p40, -2, 3}), put(i32, {0, 0, 1}));
  exact_totals totals = spread.exact();
  ASSERT_TRUE(totals.sums && totals.squares && !totals.weights);
  EXPECT_EQ(totals.counts, (std::vector<int64_t>{2, 1}));
  const exact_array sums = totals.sums.value_or(exact_array{});
  ASSERT_EQ(sums.exponent, 0);
  EXPECT_EQ(static_cast<int64_t>(uint64_t{sums.words[1]} << 32 | sums.words[0]), -(int64_t{1} << 40) - 2);
  EXPECT_EQ(sums.words[sums.width], 3U);

  std::vector<double> results(2);
  round_totals(totals, reduction::std, results);
  EXPECT_EQ(results, (std::vector{0x1p39 - 1, 0.0}));
  // With the sums for squares, the first bin's variance would be negative.
  totals.squares = totals.sums;
  EXPECT_THROW(round_totals(totals, reduction::var, results), value_error);
  EXPECT_EQ(results, (std::vector{0x1p39 - 1, 0.0}));
}

SAMEBITS_ON_EVERY_DEVICE(Accumulator);

}  // namespace
}  // namespace samebits::test

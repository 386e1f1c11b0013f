#include <cmath>

#include "accumulator/totals_support.hpp"
#include "support/bin_oracle.hpp"
#include "support/random_data.hpp"

namespace samebits::test {
namespace {

int64_t slot_by_search(const std::vector<double>& edges, double x) {
  const int64_t bins = std::ssize(edges) - 1;
  if (std::isnan(x)) return bins + 2;
  if (x > edges.back()) return bins + 1;
  if (x < edges.front()) return bins;
  return std::min(std::ranges::upper_bound(edges, x) - edges.begin() - 1, bins - 1);
}

std::vector<double> random_edges(dice& roll) {
  const int64_t bins = roll.chance(0.3) ? 20'000 : roll.up_to(100);
  std::vector<double> edges = histogram_edges({bins, -1.3, 2.1}, roll.one_of({f32, f64}));
  if (roll.chance(0.3)) edges.front() = -INFINITY;
  return edges;
}

using HistogramBatches = BackendTest;

TEST_P(HistogramBatches, WeightsOfAnyTypesAndTheirSquaresGiveTheOraclesBits) {
  for (std::uint64_t round = 0; round < setting("SAMEBITS_ACCUMULATOR_ROUNDS", 15); ++round) {
    const std::uint64_t seed = 16 * round + static_cast<int>(GetParam().forced);
    SCOPED_TRACE("seed " + std::to_string(seed));
    dice roll(seed);
    const std::vector<double> edges = random_edges(roll);
    histogram_accumulator streamed(where, {edges});
    histogram_accumulator merged = streamed;
    std::vector<histogram_accumulator> parts(roll.between(2, 4), streamed);
    std::vector<binned_element> weights;
    std::vector<binned_element> squares;
    for (histogram_accumulator& part : parts) {
      const int64_t length = roll.chance(0.15) ? 0 : roll.up_to(3000);
      const dtype place_type = random_float_type(roll);
      const std::vector<element_bits> places = random_values(roll, place_type, length).items;
      // The oracle takes one type, and float64 holds every value of these.
      const dtype type = roll.one_of({f16, bf16, f32, f64, f64, i32, dtype::uint8, dtype::boolean});
      const std::vector<element_bits> bits = random_values(roll, type, length).items;
      const bool weighted = roll.chance(0.7);
      for (int64_t at = 0; at < length; ++at) {
        const int64_t slot = slot_by_search(edges, static_cast<double>(value_of(places[at], place_type)));
        const double weight = weighted ? static_cast<double>(value_of(bits[at], type)) : 1;
        weights.push_back({slot, 0, std::bit_cast<element_bits>(weight)});
        squares.push_back({slot, 0, std::bit_cast<element_bits>(weight * weight)});
      }
      const placed_array x = put(array_of_bits(place_type, places));
      const placed_array w = put(array_of_bits(type, bits));
      for (histogram_accumulator* each : {&streamed, &part})
        each->fill({x}, weighted ? std::optional<array_view>(w) : std::nullopt);
      merged = part + merged;
    }

    const host_array before = host_array::blank(f64, {std::ssize(edges) + 2});
    const placed_array out = put(before);
    streamed.result(out, {.outside = true});
    ASSERT_EQ(difference({"", {out.read()}}, reduce_by_oracle(weights, f64, {}, before)), "");
    streamed.squared_weights(out, {.outside = true});
    ASSERT_EQ(difference({"", {out.read()}}, reduce_by_oracle(squares, f64, {}, before)), "");
    const std::vector<std::byte> bytes = streamed.to_bytes();
    ASSERT_TRUE(merged.to_bytes() == bytes);
    ASSERT_TRUE(combined_by_state(parts).to_bytes() == bytes);
    ASSERT_TRUE(histogram_accumulator::from_bytes(context::cpu(), bytes).to(where).to_bytes() == bytes);
  }
}

SAMEBITS_ON_EVERY_BACKEND(HistogramBatches);

using HistogramAccumulator = BackendTest;

TEST_P(HistogramAccumulator, KeepsWhatFallsOutsideEachAxis) {
  histogram_accumulator grid(where, {{0, 1, 2}, {0, 5}});
  grid.fill({put(f32, {0.5, 2, 2, -1, NAN, 1}), put(i32, {5, 0, 3, 2, 6, -1})});
  EXPECT_EQ(read(grid.result()), array_of(i64, {1, 2}, {2, 1}));
  EXPECT_EQ(read(grid.squared_weights()), array_of(f64, {1, 2}, {2, 1}));
  EXPECT_EQ(read(grid.result({.outside = true})),
            array_of(i64, {1, 0, 0, 0, 2, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0}, {5, 4}));
}

TEST_P(HistogramAccumulator, IntegerWeightsStayExactPast53Bits) {
  histogram_accumulator sums(where, {{0, 1}});
  sums.fill({put(f64, {0, 1})}, put(i64, {0x1p62L + 1, -0x1p62L}));
  sums.fill({put(f64, {0})}, put(f32, {0.5}));
  EXPECT_EQ(read(sums.result()), array_of(f64, {1.5}));
  EXPECT_EQ(read(sums.squared_weights()), array_of(f64, {0x1p125}));
}

TEST_P(HistogramAccumulator, ABatchThatFailsAddsNothing) {
  histogram_accumulator counts(where, {{0, 1, 4}});
  counts.fill({put(f64, {2})});
  const std::vector<std::byte> before = counts.to_bytes();
  EXPECT_THROW(counts.fill({put(f64, {2, 3})}, put(f64, {1})), value_error);
  EXPECT_THROW(counts.fill({put(f64, {2}), put(f64, {2})}), value_error);
  where.set_scratch_limit(0);
  EXPECT_THROW(counts.fill({put(f64, {2})}, put(f64, {1})), memory_error);
  where.set_scratch_limit(SIZE_MAX);
  EXPECT_TRUE(counts.to_bytes() == before);
}

TEST_P(HistogramAccumulator, RefusesBadEdgesAndOtherEdges) {
  const auto error_from = [&](const std::vector<std::vector<double>>& edges) {
    return error_of(where, [&] { histogram_accumulator(where, {{-0.0, 1, 2}}) += {where, edges}; });
  };
  EXPECT_EQ(error_from({{0, 1, 2}}), "");
  EXPECT_TRUE(has_text(error_from({{0, 1.5, 2}}), "edges on axis 0 differ: 1 and 1.5"));
  EXPECT_TRUE(has_text(error_from({{0, 1, 2}, {0, 1}}), "shapes differ: (2,) and (2, 1)"));
  EXPECT_TRUE(has_text(error_from({{0, 2, 1}}), "edge 2 of axis 0 is NaN or lower"));
  EXPECT_TRUE(has_text(error_from({{NAN, 2}}), "edge 0 of axis 0 is NaN or lower"));
  EXPECT_TRUE(has_text(error_from({{0}}), "a bin needs 2"));
  EXPECT_TRUE(has_text(error_from({}), "must have 1 to 8"));
}

SAMEBITS_ON_EVERY_DEVICE(HistogramAccumulator);

}  // namespace
}  // namespace samebits::test

// Edges, automatic ranges and densities.
#include <cmath>

#include "bulk/backend.hpp"

namespace samebits::test {
namespace {

using Histogram = BackendTest;

TEST(HistogramEdges, AreThoseOfLinspace) {
  EXPECT_EQ(histogram_edges({10, 0, 1})[3], 0.30000000000000004);
  EXPECT_EQ(histogram_edges({10, 0, 1}, f32)[3], 0.3F);
  EXPECT_EQ(histogram_edges({49, 0, 1}).back(), 1);
  EXPECT_EQ(histogram_edges({2, 5, 5}), (std::vector{4.5, 5.0, 5.5}));
}

TEST_P(Histogram, AutomaticRangeSpansTheData) {
  const placed_array x = put(f32, {3, -1, 7, 7});
  const even_bins bins = bins_over(where, x, 2);
  EXPECT_EQ(histogram_edges(bins), (std::vector{-1.0, 3.0, 7.0}));
  EXPECT_EQ(bins.step_type, f32);
  const placed_array out = blank(i64, {2});
  histogram(where, x, bins, out);
  EXPECT_EQ(out.read(), array_of(i64, {1, 3}));
}

TEST_P(Histogram, AutomaticRangeOfNothingIsZeroToOne) {
  EXPECT_EQ(histogram_edges(bins_over(where, put(f64, {}), 2)), (std::vector{0.0, 0.5, 1.0}));
}

TEST_P(Histogram, AutomaticRangeMustBeFinite) {
  EXPECT_THROW(bins_over(where, put(f64, {1, NAN}), 2), value_error);
  EXPECT_THROW(bins_over(where, put(f32, {1, INFINITY}), 2), value_error);
}

TEST_P(Histogram, IntegerEdgesCompareExactly) {
  constexpr int64_t base = int64_t{1} << 60;
  const placed_array out = blank(i64, {2});
  histogram(where, put(i64, {base, base + 1, base + 2, base + 3}),
            listed_bins{put(i64, {base, base + 1, base + 2})}, out);
  EXPECT_EQ(out.read(), array_of(i64, {1, 2}));
}

TEST_P(Histogram, WideIntegersAreNotRoundedToMeetFloatEdges) {
  constexpr int64_t base = 1'700'000'000'000'000'000;
  const auto counts = [&](const placed_array& x, const axis& bins) {
    const placed_array out = blank(i64, {2});
    histogram(where, x, bins, out);
    return out.read();
  };
  EXPECT_EQ(counts(put(i64, {0x1p53L + 1}), even_bins{2, 0, 0x1p53}), array_of(i64, {0, 0}));
  for (const dtype type : {i64, dtype::uint64}) {
    const placed_array x = put(type, {base - 1, base + 1023, base + 1024, base + 2048, base + 2049});
    EXPECT_EQ(counts(x, even_bins{2, base, base + 2048}), array_of(i64, {1, 2}));
    for (const dtype edges : {f64, i64, dtype::uint64})
      EXPECT_EQ(counts(x, listed_bins{put(edges, {base, base + 1024, base + 2048})}), array_of(i64, {1, 2}));
  }
  const placed_array negative = put(i64, {-base - 1, -base, -base + 1023, -base + 1025, -base + 2049});
  EXPECT_EQ(counts(negative, even_bins{2, -base, -base + 2048}), array_of(i64, {2, 1}));
  // Nor are integer edges rounded to meet floats.
  EXPECT_EQ(counts(put(f64, {base, base + 256, base + 512}),
                   listed_bins{put(i64, {base + 1, base + 257, base + 511})}),
            array_of(i64, {1, 0}));
  EXPECT_EQ(
      counts(put(dtype::uint64, {0x1p64L - 1, 0x1p63L - 1}), listed_bins{put(f64, {0, 0x1p63, 0x1p64})}),
      array_of(i64, {1, 1}));
  EXPECT_THROW(counts(put(f64, {1}), listed_bins{put(i64, {0, base + 1, base})}), value_error);
}

TEST_P(Histogram, AutomaticRangeHoldsIntegersThatFloat64Lacks) {
  constexpr int64_t base = int64_t{1} << 60;
  const even_bins bins = bins_over(where, put(i64, {base + 255, base + 1025}), 2);
  EXPECT_EQ(bins.low, base);
  EXPECT_EQ(bins.high, base + 1280);
}

TEST_P(Histogram, DensityDividesByWidthsThenByTheTotal) {
  const placed_array rows = put(f64, {0, 1, 4});
  const placed_array columns = put(i32, {0, 2, 7});
  const placed_array out = blank(f64, {2, 2});
  histogram_density(where, put(i64, {1, 2, 0, 4}, {2, 2}),
                    std::array<array_view, 2>{rows.view(), columns.view()}, out);
  EXPECT_EQ(out.read(), array_of(f64, {1.0 / 2 / 7, 2.0 / 5 / 7, 0, 4.0 / 3 / 5 / 7}, {2, 2}));
}

TEST_P(Histogram, DensityOfNothingIsNan) {
  const placed_array out = blank(f64, {1});
  histogram_density(where, put(i64, {0}), std::array<array_view, 1>{put(f64, {0, 1}).view()}, out);
  EXPECT_EQ(out.read(), array_of(f64, {NAN}));
}

SAMEBITS_ON_EVERY_DEVICE(Histogram);

}  // namespace
}  // namespace samebits::test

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

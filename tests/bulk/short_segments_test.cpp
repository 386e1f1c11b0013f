// Rows into many bins, where a GPU's thread takes several keys, and rounds their sums from bounds.
#include "api/engine.hpp"
#include "bulk/backend.hpp"
#include "core/plans/gpu_plan.hpp"
#include "support/random_data.hpp"

namespace samebits::test {
namespace {

using ShortSegments = BackendTest;

TEST_P(ShortSegments, GiveTheCpusBitsAmongEmptyAndLongOnes) {
  // Only a GPU this small has keys to spare in a job this small.
  where._engine().facts()->multiprocessors = 1;
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    where._engine().facts()->fast_float64 = seed % 2 == 0;
    dice roll(seed);
    const dtype type = random_float_type(roll);
    const int64_t outer = roll.one_of({1, 1, 2});
    const int64_t inner = roll.one_of({3, 4, 12, 128});
    const int64_t size = roll.between(100'000, 200'000) / inner;
    const int64_t length = size * roll.one_of({1, 4, 16}) / 2;
    const bool skewed = roll.chance(0.5);
    std::vector<long double> keys(length);
    for (long double& key : keys) key = skewed ? roll.up_to(size) * 7919 % size : roll.below(size + 2);
    host_array values = host_array::blank(type, {outer, length, inner});
    values.assign(random_values(roll, type, values.size()).items);
    host_array before = host_array::blank(roll.chance(0.7) ? type : f64, {outer, size, inner});
    before.assign(random_values(roll, before.type, before.size()).items);

    scatter_options options{.reduce = roll.chance(0.7) ? reduction::sum : reduction::mean,
                            .axis = 1,
                            .accumulate = roll.chance(0.25),
                            .on_bad_index = bad_index::drop};
    if (!options.accumulate && roll.chance(0.25)) options.fill = 7;
    const auto result_on = [&](const context& device) {
      const placed_array out(device, before);
      scatter(device, placed_array(device, values), placed_array(device, array_of(i32, keys)), out, options);
      return out.read();
    };
    ASSERT_EQ(difference(result_on(where), result_on(context::cpu())), "") << "seed " << seed;
  }
}

TEST_P(ShortSegments, ATermTooSmallForFloat64StillBreaksATie) {
  // Column by column: just above a tie, just below one, a sum that float64 loses, and an exact zero.
  const placed_array values = put(
      f32, {1, 1 + 0x1p-23, 0x1p80, 3, 0x1p-24, 0x1p-24, 5, -3, 0x1p-90, -0x1p-90, -0x1p80, -0.0}, {3, 4});
  const placed_array out = blank(f32, {1, 4});
  scatter(where, values, put(i32, {0, 0, 0}), out);
  EXPECT_EQ(out.read(), array_of(f32, {1 + 0x1p-23, 1 + 0x1p-23, 5, 0}, {1, 4}));

  // Here no column is near a tie, so the bounds on each sum round alike.
  scatter(where, put(f32, {1, -1, 2, 3, 0x1p-90, 0x1p-90, -0x1p-90, -3}, {2, 4}), put(i32, {0, 0}), out);
  EXPECT_EQ(out.read(), array_of(f32, {1, -1, 2, 0}, {1, 4}));
  scatter(where, put(f32, {3, -3, 6, 3, 0x1p-90, 0x1p-90, -0x1p-90, -3, 0, 0, 0, 0}, {3, 4}),
          put(i32, {0, 0, 0}), out, {.reduce = reduction::mean});
  EXPECT_EQ(out.read(), array_of(f32, {1, -1, 2, 0}, {1, 4}));
}

TEST_P(ShortSegments, ATermTooSmallForFloat64StillBreaksATieInAMean) {
  // But for the last row, each mean would be 1 + 2^-24 or its negative, midway between two float32.
  const placed_array values =
      put(f32, {3, 3, -3, -3, 0x3p-24, 0x3p-24, -0x3p-24, -0x3p-24, 0x1p-90, -0x1p-90, 0x1p-90, -0x1p-90},
          {3, 4});
  const placed_array out = blank(f32, {1, 4});
  scatter(where, values, put(i32, {0, 0, 0}), out, {.reduce = reduction::mean});
  EXPECT_EQ(out.read(), array_of(f32, {1 + 0x1p-23, 1, -1, -1 - 0x1p-23}, {1, 4}));
}

TEST_P(ShortSegments, AnOldResultThatCancelsLeavesTheSmallTerm) {
  for (const dtype type : {f32, bf16}) {
    const placed_array out = put(type, {-1, 1, -1, 4}, {1, 4});
    scatter(where, put(type, {1, -1, 2, 3, 0x1p-90, 0x1p-90, 0x1p-90, 0x1p-90}, {2, 4}), put(i32, {0, 0}),
            out, {.accumulate = true});
    EXPECT_EQ(out.read(), array_of(type, {0x1p-90, 0x1p-90, 1, 7}, {1, 4}));
  }
}

// The rows are added once as a short segment, and once among enough zeros to make a long one.
void expect_column_sums(const context& where, dtype type, std::vector<long double> rows, reduction reduce,
                        const std::vector<long double>& expected) {
  const auto width = std::ssize(expected);
  for (const int64_t length : {std::ssize(rows) / width, int64_t{3000}}) {
    if (reduce == reduction::mean && length == 3000) return;
    rows.resize(length * width);
    const placed_array out(where, host_array::blank(type, {4000, width}));
    scatter(where, placed_array(where, array_of(type, rows, {length, width})),
            placed_array(where, array_of(i32, std::vector<long double>(length))), out,
            {.reduce = reduce, .fill = 0});
    std::vector<long double> all = expected;
    all.resize(4000 * width);
    EXPECT_EQ(difference({"", {out.read()}}, {"", {array_of(type, all, {4000, width})}}), "")
        << length << " rows";
  }
}

TEST_P(ShortSegments, ASumThatOverflowsFloat32OnTheWayIsStillFinite) {
  constexpr long double big = 0x1.8p127L;
  expect_column_sums(where, f32,
                     {big, big, big, INFINITY, big, big, big, 1, -big, -INFINITY, 1, NAN, -big, 0, 0, 0},
                     reduction::sum, {0, -INFINITY, INFINITY, NAN});
}

TEST_P(ShortSegments, ATermTooSmallForFloat32StillBreaksATieOfSixteenBits) {
  // 1 + 2^-8 lies midway between two bfloat16.
  std::vector<long double> rows(8, 1);
  rows.resize(16, 0x1p-8);
  for (const long double last : {0x1p-40, -0x1p-40, 0.0, 0x1p-7, 0x1p-130, -0x1p-130, -1.0, -0x1p-8})
    rows.push_back(last);
  expect_column_sums(where, bf16, rows, reduction::sum,
                     {1 + 0x1p-7, 1, 1, 1 + 0x1p-6, 1 + 0x1p-7, 1, 0x1p-8, 1});
}

TEST_P(ShortSegments, MeansAmongTheSubnormalsRoundOnce) {
  // In units of the least float32, the sums are 1, -1, 2 and 5, so the means are a third of those.
  constexpr long double unit = 0x1p-149L;
  expect_column_sums(where, f32, {unit, -unit, unit, 1, 0, 0, unit, 5 * unit, 0, 0, 0, -1}, reduction::mean,
                     {0, -0.0L, unit, 2 * unit});
}

// The second has slow float64, and so adds in float32.
INSTANTIATE_TEST_SUITE_P(, ShortSegments,
                         testing::Values(backend{true, detail::strategy::segments},
                                         backend{true, detail::strategy::segments, 99}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace samebits::test

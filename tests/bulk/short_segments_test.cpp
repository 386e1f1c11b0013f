// Rows into many bins, where a GPU's thread takes several keys, and rounds their sums in float64 arithmetic.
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

INSTANTIATE_TEST_SUITE_P(, ShortSegments, testing::Values(backend{true, detail::strategy::segments}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace samebits::test

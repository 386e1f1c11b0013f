// What is particular to an index that is grouped once. The random jobs check its results.
#include "bulk/backend.hpp"

namespace samebits::test {
namespace {

using Grouping = BackendTest;

TEST_P(Grouping, KnowsItsSizeLengthAndDevice) {
  const grouping groups(where, put(i32, {2, 0, 2}));
  EXPECT_EQ(groups.size(), 3);
  EXPECT_EQ(groups.length(), 3);
  EXPECT_EQ(groups.device(), where.device());
  EXPECT_EQ(grouping(where, put(i32, {2, 0, 2}), 9).size(), 9);
}

TEST_P(Grouping, OutlivesAChangeOfItsIndex) {
  const placed_array index = put(i32, {2, 0, 2});
  const grouping groups(where, index);
  scatter(where, put(i32, {1, 1, 1}), put(i32, {0, 1, 2}), index, {.reduce = reduction::max});
  const placed_array out = blank(f32, {3});
  scatter(where, put(f32, {1, 5, 3}), groups, out);
  EXPECT_EQ(out.read(), array_of(f32, {5, 0, 4}));
}

TEST_P(Grouping, ComesFromOffsetsWithEmptyGroups) {
  const grouping groups = grouping::from_offsets(where, put(i32, {0, 0, 2, 2, 3, 3}));
  const placed_array out = blank(i64, {5});
  scatter(where, put(f32, {1, 7, 3}), groups, out, {.reduce = reduction::argmax});
  EXPECT_EQ(out.read(), array_of(i64, {-1, 1, -1, 2, -1}));
}

TEST_P(Grouping, MayHaveNoSlicesAndNoGroups) {
  const placed_array out = put(f32, {7, 7});
  scatter(where, blank(f32, {0}), grouping(where, blank(i64, {0}), 2), out);
  EXPECT_EQ(out.read(), array_of(f32, {0, 0}));
  EXPECT_EQ(grouping::from_offsets(where, put(i64, {0})).size(), 0);
}

TEST_P(Grouping, GoesWhereverAnIndexDoes) {
  const grouping groups(where, put(i64, {3, 0, 3}), 5);
  const placed_array values = put(f64, {1, 5, 3});
  const placed_array counts = blank(i64, {5});
  bincount(where, groups, counts);
  EXPECT_EQ(counts.read(), array_of(i64, {1, 0, 0, 2, 0}));
  EXPECT_EQ(read(group_by(where, groups, values).results), array_of(f64, {5, 4}));

  accumulator totals(where, 5, f64);
  totals.add(values, groups);
  totals.add(values, groups);
  EXPECT_EQ(read(totals.result()), array_of(f64, {10, 0, 0, 8, 0}));
}

TEST_P(Grouping, RefusesBadIndicesAndOffsets) {
  const auto error_from = [&](const std::vector<long double>& offsets) {
    return error_of(where, [&] { grouping::from_offsets(where, put(i64, offsets)); });
  };
  EXPECT_TRUE(has_text(error_from({1, 2}), "offsets[0] is 1, but must be 0"));
  EXPECT_TRUE(has_text(error_from({0, 3, 2}), "offsets[2] is 2, but offsets[1] is 3"));
  EXPECT_TRUE(has_text(error_of(where, [&] { grouping(where, put(i32, {0, 4}), 4); }), "index[1] is 4"));
  EXPECT_TRUE(has_text(error_of(where, [&] { grouping(where, put(i32, {0, -1})); }), "index[1] is -1"));
  EXPECT_THROW(grouping(where, put(f32, {0})), type_error);
}

TEST_P(Grouping, RefusesACallOfAnotherLengthSizeOrDevice) {
  const placed_array out = put(f32, {7, 7});
  const auto error_with = [&](const grouping& groups) {
    return error_of(where, [&] { scatter(where, put(f32, {1, 2}), groups, out); });
  };
  EXPECT_TRUE(
      has_text(error_with(grouping(where, put(i32, {0, 1, 1}))), "made for 3 slices, but values has 2"));
  EXPECT_TRUE(has_text(error_with(grouping(where, put(i32, {0, 2}))), "there are 3 groups, but 2 bins"));
  if (where.is_cuda()) {
    EXPECT_TRUE(
        has_text(error_with(grouping(context::cpu(), std::vector{0, 1})), "the groups are on the CPU"));
  }
  EXPECT_EQ(out.read(), array_of(f32, {7, 7}));
}

SAMEBITS_ON_EVERY_BACKEND(Grouping);

}  // namespace
}  // namespace samebits::test

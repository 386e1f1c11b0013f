// Small inputs that well-known libraries get wrong.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "bulk/backend.hpp"

namespace samebits::test {
namespace {

using numbers = std::vector<long double>;

class HardCase : public BackendTest {
 protected:
  // As a whole array, and as the middle one of three bins.
  void expect_sum(dtype type, const numbers& values, long double total) const {
    const dtype result = result_type(reduction::sum, type);
    const placed_array x = put(type, values);
    EXPECT_EQ(reduced(reduction::sum, x), array_of(result, {total}));
    EXPECT_EQ(scattered(x, numbers(values.size(), 1), 3), array_of(result, {0, total, 0}));
  }

  void expect_sum_in_any_order(dtype type, numbers values, long double total) const {
    std::ranges::sort(values);
    do {
      expect_sum(type, values, total);
    } while (std::ranges::next_permutation(values).found);
  }
};

TEST_P(HardCase, OrderDoesNotMatter) {
  expect_sum_in_any_order(f32, {16777216, 1, 1}, 16777218);
  expect_sum_in_any_order(f64, {0.1, 0.2, 0.3}, 0.6);
  expect_sum_in_any_order(f64, {1e100, 3, -1e100}, 3);
}

TEST_P(HardCase, TermsInDifferentTilesMeet) {
  numbers values(60'004);
  values[7] = 0x1p53;
  values[20'000] = values[40'000] = 1;
  values.back() = -0x1p53;
  expect_sum(f64, values, 2);
}

// Outliers send a warp's lanes different ways, while each lane has a run of another key.
TEST_P(HardCase, ShortRunsAmongOutliersStayInTheirOwnBins) {
  constexpr int bins = 6745;
  numbers values, index, totals;
  for (int bin = 0; bin < bins; ++bin) {
    const long double outlier = bin % 4 == 0 ? std::ldexp(1.0L, bin % 250 - 125) : 0.25;
    const long double usual = (bin % 7 - 3.5) / 8;
    values.insert(values.end(), {usual, usual, usual, outlier, usual, -outlier, usual, usual, usual});
    index.resize(values.size(), bin);
    totals.push_back(7 * usual);
  }
  const placed_array x = put(f32, values), keys = put(dtype::uint16, index), out = blank(f32, {bins});
  const host_array expected = array_of(f32, totals);
  for (std::uint64_t turn = 0; turn < setting("SAMEBITS_TEST_TURNS", 20); ++turn) {
    scatter(where, x, keys, out);
    ASSERT_EQ(out.read(), expected);
  }
}

TEST_P(HardCase, TotalHasTheRightSign) { expect_sum_in_any_order(f32, {1e8, 3, -1e8, -2}, 1); }

TEST_P(HardCase, RoundsOnceWhenDoubleWouldRoundTwice) {
  expect_sum_in_any_order(f32, {1, 0x1p-24, 0x1p-80}, 1 + 0x1p-23);
  expect_sum_in_any_order(f64, {1, 0x1p-53, 0x1p-1074}, 1 + 0x1p-52);
}

TEST_P(HardCase, TiesGoToEven) {
  expect_sum(f32, {1, 0x1p-24}, 1);
  expect_sum(f32, {1 + 0x1p-23, 0x1p-24}, 1 + 0x1p-22);
}

TEST_P(HardCase, OnlyTheLastRoundingOverflows) {
  expect_sum_in_any_order(f64, {DBL_MAX, DBL_MAX, -DBL_MAX}, DBL_MAX);
  expect_sum_in_any_order(f32, {FLT_MAX, FLT_MAX, -FLT_MAX}, FLT_MAX);
  expect_sum(f64, {DBL_MAX, 0x1p970}, INFINITY);
  expect_sum(f64, {DBL_MAX, 0x1p970, -0x1p-1074}, DBL_MAX);
  EXPECT_EQ(reduced(reduction::mean, put(f64, {DBL_MAX, DBL_MAX})), array_of(f64, {DBL_MAX}));
}

TEST_P(HardCase, SubnormalsCount) {
  expect_sum(f32, {0x1p-149, 0x1p-149}, 0x1p-148);
  expect_sum(f64, {0x1p-1074, 0x1p-1074}, 0x1p-1073);
}

TEST_P(HardCase, ZeroIsPositiveUnlessANegativeTotalRoundsToIt) {
  expect_sum(f32, {-0.0, -0.0}, 0);
  expect_sum(f64, {-1, 1}, 0);
  EXPECT_EQ(reduced(reduction::sum, put(f64, {-1e-300}), f32), array_of(f32, {-0.0}));
}

TEST_P(HardCase, InfinitiesOfBothSignsGiveNan) {
  expect_sum(f32, {INFINITY, -FLT_MAX, INFINITY}, INFINITY);
  expect_sum(f64, {INFINITY, 1, -INFINITY}, NAN);
}

TEST_P(HardCase, OneBinDoesNotLeakIntoTheNext) {
  const placed_array edges = put(f64, {0, 1, 4});
  for (const long double first : {0x1p60F, NAN}) {
    const placed_array out = blank(f64, {2});
    histogram(where, put(f64, {0.5, 2}), listed_bins{edges}, out, {.weights = put(f64, {first, 3}).view()});
    EXPECT_EQ(out.read(), array_of(f64, {first, 3}));
  }
}

TEST_P(HardCase, HalfSumsDoNotSaturate) {
  expect_sum(f16, numbers(4096, 1), 4096);
  expect_sum(bf16, numbers(4096, 1), 4096);
  numbers values(511);
  values.push_back(512);
  EXPECT_EQ(reduced(reduction::mean, put(bf16, values)), array_of(bf16, {1}));
}

TEST_P(HardCase, OldValueIsOneMoreElement) {
  const placed_array out = put(f32, {16777216, -0.0});
  scatter(where, put(f32, {1, 1, 1, 1}), put(i32, {0, 0, 0, 0}), out, {.accumulate = true});
  EXPECT_EQ(out.read(), array_of(f32, {16777220, -0.0}));
}

TEST_P(HardCase, IntegersDoNotWrap) {
  expect_sum(i32, {1500000000, 1500000000}, 3000000000);
  expect_sum_in_any_order(i64, {0x1p62, 0x1p62, -0x1p62}, 0x1p62);
  EXPECT_THROW(reduced(reduction::sum, put(i64, {0x1p62, 0x1p62})), overflow_error);
  EXPECT_THROW(scattered(put(i64, {0x1p62, 0x1p62}), {1, 1}, 2), overflow_error);
}

TEST_P(HardCase, NegativeZeroOrdersBelowZero) {
  EXPECT_EQ(reduced(reduction::max, put(f32, {-5, -0.0})), array_of(f32, {-0.0}));
  EXPECT_EQ(reduced(reduction::max, put(f32, {-0.0, 0, -0.0})), array_of(f32, {0}));
  EXPECT_EQ(reduced(reduction::min, put(f64, {0, -0.0, 0})), array_of(f64, {-0.0}));
}

TEST_P(HardCase, NanWinsUnlessSkipped) {
  const placed_array values = put(f32, {NAN, 6, NAN});
  EXPECT_EQ(scattered(values, {0, 1, 1}, 2, {.reduce = reduction::max}), array_of(f32, {NAN, NAN}));
  EXPECT_EQ(scattered(values, {0, 1, 1}, 2, {.reduce = reduction::max, .skip_nan = true}),
            array_of(f32, {-INFINITY, 6}));
}

TEST_P(HardCase, ValueOnAnEdgeGoesToTheBinAbove) {
  const placed_array out = blank(i64, {2});
  histogram(where, put(f64, {49, 98}), even_bins{2, 0, 98}, out);
  EXPECT_EQ(out.read(), array_of(i64, {0, 2}));
}

TEST_P(HardCase, BadIndexIsNamedOrDropped) {
  const placed_array values = put(f32, {1, 1, 1, 1});
  const numbers index{1, -2, 1, 3};
  EXPECT_TRUE(
      has_text(error_of(where, [&] { scattered(values, index, 3); }), "index_error: index[1] is -2,"));
  EXPECT_EQ(scattered(values, index, 3, {.reduce = reduction::count, .on_bad_index = bad_index::drop}),
            array_of(i64, {0, 2, 0}));
}

TEST_P(HardCase, AbsurdSizeIsRefused) {
  EXPECT_THROW(size_for_index(where, put(i64, {INT64_MAX})), value_error);
  EXPECT_EQ(size_for_index(where, put(i32, {3, 9, -1})), 10);
}

TEST_P(HardCase, EmptyInputGivesEmptyBins) {
  const placed_array out = blank(i64, {4});
  bincount(where, put(i64, {}), out);
  EXPECT_EQ(out.read(), array_of(i64, {0, 0, 0, 0}));
}

TEST_P(HardCase, EmptyBinHasEachOperationsOwnAnswer) {
  const placed_array values = put(f32, {-4, -6});
  EXPECT_EQ(scattered(values, {0, 0}, 2, {.reduce = reduction::max}), array_of(f32, {-4, -INFINITY}));
  EXPECT_EQ(scattered(values, {0, 0}, 2, {.reduce = reduction::argmax}), array_of(i64, {0, -1}));
  EXPECT_EQ(scattered(values, {0, 0}, 2, {.reduce = reduction::mean}), array_of(f32, {-5, NAN}));
  EXPECT_EQ(scattered(values, {0, 0}, 2, {.reduce = reduction::max, .fill = 7}), array_of(f32, {-4, 7}));
}

TEST_P(HardCase, EqualMaximaGiveTheFirst) {
  for (const dtype type : {f32, f64, i32, i64})
    EXPECT_EQ(reduced(reduction::argmax, put(type, {5, 9, 9, 2})), array_of(i64, {1}));
}

TEST_P(HardCase, PositionsAlongAnAxisHeedEveryBitOfAValue) {
  constexpr int64_t length = 30'000;
  for (const dtype type : {f32, f64, i32, i64}) {
    const long double usual = size_of(type) == 8 ? 0x1p52L : 0x1p23L;
    // Each line's winner is larger in its last bit alone, and comes again later.
    const std::vector<long double> winners{29'998, 0, 12'345};
    for (const int axis : {0, 1}) {
      std::vector<long double> values(3 * length, usual);
      for (int64_t line = 0; line < 3; ++line) {
        for (const int64_t at : {static_cast<int64_t>(winners[line]), length - 1})
          ++values[axis == 0 ? 3 * at + line : line * length + at];
      }
      const placed_array out = blank(i64, {3});
      argmax(where, put(type, values, axis == 0 ? dims{length, 3} : dims{3, length}), out,
             {.axes = extents{axis}});
      EXPECT_EQ(out.read(), array_of(i64, winners)) << "axis " << axis;
    }
  }
}

TEST_P(HardCase, ViewsActAsTheirContiguousCopies) {
  const host_array dense = array_of(f32, {1, 2, 4, 1, 2, 4}, {2, 3});
  for (const dims& strides : std::vector<dims>{{-12, -4}, {4, 8}, {0, 4}, {15, 5}}) {
    for (const int margin : {0, 1}) {
      host_array view = host_array::blank(f32, dense.shape, strides, margin);
      view.assign(dense.elements());
      const placed_array out = blank(f32, {3});
      sum(where, put(view), out, {.axes = extents{0}});
      EXPECT_EQ(out.read(), array_of(f32, {2, 4, 8})) << view;
      EXPECT_EQ(reduced(reduction::argmax, put(view)), array_of(i64, {2})) << view;
    }
  }
}

TEST_P(HardCase, NamedCallsAreTheirReductions) {
  const placed_array x = put(f64, {3, 8, -2, 1});
  const placed_array out = blank(i64, {1});
  const placed_array value = blank(f64, {1});
  for (const auto& [call, wanted] : {std::pair{&sum, 10.0}, {&mean, 2.5}, {&min, -2.0}, {&max, 8.0}}) {
    call(where, x, value, {});
    EXPECT_EQ(value.read(), array_of(f64, {wanted}));
  }
  argmin(where, x, out);
  EXPECT_EQ(out.read(), array_of(i64, {2}));
  argmax(where, x, out);
  EXPECT_EQ(out.read(), array_of(i64, {1}));
}

SAMEBITS_ON_EVERY_BACKEND(HardCase);

TEST(Fork, ChildRepeatsAThreadedSum) {
  const std::vector<float> ones(1 << 22, 1);
  const auto total = [&] {
    float result = 0;
    sum(context::cpu(), ones, &result);
    return result;
  };
  set_num_threads(4);
  ASSERT_EQ(total(), 1 << 22);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(total() == 1 << 22 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  set_num_threads(0);
}

}  // namespace
}  // namespace samebits::test

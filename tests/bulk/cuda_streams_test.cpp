// GPU calls keep to the caller's stream, never wait for it, and can be captured in a graph.
#include "bulk/backend.hpp"
#include "bulk/cuda_stream.hpp"

namespace samebits::test {
namespace {

class Stream : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (!IsSkipped()) where = GetParam().open(stream.emplace());
  }
  void TearDown() override {
    graph_.reset();
    where = context::cpu();
  }

  void overwrite(const placed_array& target, const placed_array& source) {
    const array_view from = source.view();
    check(cudaMemcpyAsync(target.view().data(), from.data(), from.size() * size_of(from.type()),
                          cudaMemcpyDeviceToDevice, *stream));
  }

  void capture(const std::function<void()>& calls) { graph_.emplace(*stream, calls); }
  void replay() { graph_->replay(); }

  std::optional<cuda_stream> stream;

 private:
  std::optional<cuda_graph> graph_;
};

TEST_P(Stream, CallsFollowEarlierWorkWithoutWaitingForIt) {
  const placed_array x = put(f32, {0, 0, 0});
  const placed_array later = put(f32, {1, 2, 3});
  const placed_array index = put(i32, {1, 0, 1});
  const placed_array total = blank(f32, {1});
  const placed_array bins = blank(f32, {2});
  const auto calls = [&] {
    sum(where, x, total);
    scatter(where, x, index, bins);
  };
  // CUDA loads a kernel on its first launch, and may wait for the device to do so.
  calls();
  overwrite(total, blank(f32, {1}));
  where.wait();

  gate closed(*stream);
  overwrite(x, later);
  calls();
  closed.open();
  EXPECT_EQ(total.read(), array_of(f32, {6}));
  EXPECT_EQ(bins.read(), array_of(f32, {2, 4}));
  EXPECT_FALSE(closed.gave_up());
}

TEST_P(Stream, GraphReadsItsInputsAtEachReplay) {
  const placed_array x = put(i32, {0, 2, 2});
  const placed_array out = blank(i64, {3});
  capture([&] { bincount(where, x, out); });
  replay();
  EXPECT_EQ(out.read(), array_of(i64, {1, 0, 2}));
  overwrite(x, put(i32, {1, 1, 1}));
  replay();
  EXPECT_EQ(out.read(), array_of(i64, {0, 3, 0}));
}

TEST_P(Stream, AnOlderBufferCanBeDroppedDuringCapture) {
  std::optional<placed_array> older = put(f32, {1});
  const placed_array x = put(i32, {0, 2, 2});
  const placed_array out = blank(i64, {3});
  capture([&] {
    older.reset();
    bincount(where, x, out);
  });
  replay();
  EXPECT_EQ(out.read(), array_of(i64, {1, 0, 2}));
}

TEST_P(Stream, GraphReportsABadIndexAndThenRecovers) {
  const placed_array x = put(i32, {0, 5, 2});
  const placed_array out = put(i64, {7, 7, 7});
  capture([&] { bincount(where, x, out); });
  for (int again = 0; again < 2; ++again)
    EXPECT_TRUE(has_text(error_of(where, [&] { replay(); }), "index[1] is 5"));
  EXPECT_EQ(out.read(), array_of(i64, {7, 7, 7}));
  overwrite(x, put(i32, {1, 1, 1}));
  replay();
  EXPECT_EQ(out.read(), array_of(i64, {0, 3, 0}));
}

TEST_P(Stream, GraphOfLargeJobsFollowsAChangeOfRange) {
  constexpr int64_t bins = 50'000;
  constexpr int64_t count = 4 * bins;
  std::vector<long double> keys(count);
  for (int64_t at = 0; at < count; ++at) keys[at] = at % bins;
  const placed_array index = put(i32, keys);
  const placed_array x = blank(f64, {count});
  const placed_array out = blank(f64, {bins});
  const placed_array total = blank(f64, {1});
  const placed_array first = blank(i64, {1});
  capture([&] {
    scatter(where, x, index, out);
    sum(where, x, total);
    argmax(where, x, first);
  });
  for (const long double value : {1.0L, 0x1p-900L, -0x1p700L}) {
    overwrite(x, put(f64, std::vector(count, value)));
    replay();
    EXPECT_EQ(out.read(), array_of(f64, std::vector(bins, 4 * value)));
    EXPECT_EQ(total.read(), array_of(f64, {count * value}));
    EXPECT_EQ(first.read(), array_of(i64, {0}));
  }
}

TEST_P(Stream, GraphOfWideRowsFollowsAChangeOfKeysUnlessTheyAreGrouped) {
  constexpr int64_t width = 64;
  const placed_array rows = put(f32, std::vector<long double>(3 * width, 1), {3, width});
  const placed_array index = put(i32, {1, 0, 1});
  const placed_array by_index = blank(f32, {2, width});
  const placed_array by_groups = blank(f32, {2, width});
  const grouping groups(where, index);
  capture([&] {
    scatter(where, rows, index, by_index);
    scatter(where, rows, groups, by_groups);
  });
  const auto two_rows = [](long double first, long double second) {
    std::vector<long double> elements(width, first);
    elements.resize(2 * width, second);
    return array_of(f32, elements, {2, width});
  };
  replay();
  EXPECT_EQ(by_index.read(), two_rows(1, 2));
  overwrite(index, put(i32, {0, 0, 0}));
  replay();
  EXPECT_EQ(by_index.read(), two_rows(3, 0));
  EXPECT_EQ(by_groups.read(), two_rows(1, 2));
}

TEST_P(Stream, WaitThrowsTheFirstErrorOnceAndLaterCallsStillRun) {
  const placed_array out = blank(i64, {2});
  bincount(where, put(i32, {0, 0, 8}), out);
  bincount(where, put(i32, {9}), out);
  bincount(where, put(i32, {1}), out);
  EXPECT_TRUE(has_text(error_of(where, [] {}), "index[2] is 8"));
  EXPECT_EQ(out.read(), array_of(i64, {0, 1}));
}

TEST_P(Stream, ContextsKeepTheirErrorsApart) {
  const context other = GetParam().open(*stream);
  bincount(other, put(i32, {9}), blank(i64, {2}));
  EXPECT_NO_THROW(where.wait());
  EXPECT_THROW(other.wait(), index_error);
}

INSTANTIATE_TEST_SUITE_P(, Stream, testing::ValuesIn(backends_of(true)), testing::PrintToStringParamName());

}  // namespace
}  // namespace samebits::test

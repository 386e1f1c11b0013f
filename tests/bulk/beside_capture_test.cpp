// While one stream is captured in a graph, calls on the others work as ever, and leave the capture whole.
#include "api/front_end.hpp"
#include "bulk/backend.hpp"
#include "bulk/cuda_stream.hpp"

namespace samebits::test {
namespace {

class BesideACapture : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (!IsSkipped()) where = GetParam().open(own_.emplace());
  }
  void TearDown() override { where = context::cpu(); }

  // Runs `calls` in the middle of a capture, on the capturing thread and then on another.
  void during_captures(const std::function<void()>& prepare, const std::function<void()>& calls) const {
    for (const bool on_this_thread : {true, false}) {
      const cuda_stream captured(cudaStreamDefault);
      const context there = GetParam().open(captured);
      const placed_array x(there, array_of(f32, {1, 2, 3}));
      const placed_array total(there, host_array::blank(f32, {1}));
      there.wait();
      prepare();
      const cuda_graph graph(captured, [&] {
        if (on_this_thread) calls();
        if (!on_this_thread) std::jthread([&] { EXPECT_NO_THROW(calls()); }).join();
        sum(there, x, total);
      });
      graph.replay();
      EXPECT_EQ(total.read(), array_of(f32, {6}));
    }
  }

  void sum_ones() const {
    EXPECT_EQ(reduced(reduction::sum, put(f32, std::vector<long double>(20'000, 1))),
              array_of(f32, {20'000}));
  }

  // More than the library lets pile up before an allocation frees it.
  void retire_much() const {
    const grouping dropped(where, put(i32, {1, 0, 1}));
    detail::retire_shared_memory(where.device(), buffer(GetParam().open(), dtype::uint8, {65 << 20}));
  }

 private:
  std::optional<cuda_stream> own_;
};

TEST_P(BesideACapture, CallsAllocateAndWait) {
  during_captures([] {}, [&] { sum_ones(); });
}

TEST_P(BesideACapture, RetiredMemoryCanFallDue) {
  during_captures([&] { retire_much(); }, [&] { sum_ones(); });
}

TEST_P(BesideACapture, RunningOutOfMemoryIsOnlyThat) {
  during_captures([&] { const grouping dropped(where, put(i32, {0})); },
                  [&] { EXPECT_THROW(buffer(where, f64, {int64_t{1} << 38}), memory_error); });
}

TEST_P(BesideACapture, ABufferOfTheDefaultStreamCanBeDropped) {
  std::optional<buffer> held;
  during_captures([&] { held.emplace(GetParam().open(), f32, extents{100}); }, [&] { held.reset(); });
}

TEST_P(BesideACapture, AWaitForEveryStreamWaitsForTheOthers) {
  const cuda_stream busy;
  std::optional<gate> closed;
  during_captures([&] { closed.reset(); },
                  [&] {
                    closed.emplace(busy, 50);
                    detail::wait_for_every_stream(where);
                    EXPECT_TRUE(closed->gave_up());
                  });
}

INSTANTIATE_TEST_SUITE_P(, BesideACapture, testing::Values(backend{true}), testing::PrintToStringParamName());

}  // namespace
}  // namespace samebits::test

// A process may have only a part of a GPU, or a GPU that lacks memory pools.
#include <utility>

#include "bulk/backend.hpp"
#include "bulk/fenced_allocator.hpp"
#include "bulk/green_context.hpp"
#include "cuda/runtime/runtime.hpp"
#include "support/random_job.hpp"

namespace {
thread_local int errors_taken = 0;
}

// The linker sends every call of cudaGetLastError here, so a failure that the library handles is counted.
extern "C" cudaError_t __real_cudaGetLastError();
extern "C" cudaError_t __wrap_cudaGetLastError() {
  const cudaError_t error = __real_cudaGetLastError();
  errors_taken += error != cudaSuccess ? 1 : 0;
  return error;
}

namespace samebits::test {
namespace {

// Rows of ones, of which every bin takes the same number.
class even_scatter {
 public:
  even_scatter(const context& where, int64_t bins, int64_t width)
      : values_(where,
                array_of(f32, std::vector<long double>(terms * bins * width, 1), {terms * bins, width})),
        index_(where, keys_below(bins)),
        out_(where, host_array::blank(f32, {bins, width})),
        expected_(array_of(f32, std::vector<long double>(bins * width, terms), {bins, width})) {}

  void run(const context& where) const { scatter(where, values_, index_, out_); }
  std::string mistakes() const { return difference(out_.read(), expected_); }

 private:
  static constexpr int64_t terms = 2;

  static host_array keys_below(int64_t bins) {
    std::vector<long double> keys(terms * bins);
    for (int64_t at = 0; at < terms * bins; ++at) keys[at] = at % bins;
    return array_of(i32, keys);
  }

  placed_array values_;
  placed_array index_;
  placed_array out_;
  host_array expected_;
};

void expect_the_oracles_bits(const std::vector<backend>& backends, cudaStream_t stream) {
  for (std::uint64_t seed = 0; seed < 2 * job_kind_names.size(); ++seed) {
    const auto job = random_job::make({static_cast<job_kind>(seed % job_kind_names.size()), 5000 + seed});
    const outcome expected = job->expected();
    for (const backend& which : backends)
      EXPECT_EQ(difference(job->run(which.open(stream)), expected), "") << job->description() << "\n"
                                                                        << which;
  }
}

// The parameter says whether the context is current, or only its stream is given.
class GreenContext : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (cuda_device_count() == 0) GTEST_SKIP() << "no GPU";
    // What is learnt of the whole GPU must not be taken to hold for the part.
    for_each_wide_launch(nullptr, [](const context& where, const even_scatter& job) {
      job.run(where);
      EXPECT_EQ(job.mistakes(), "");
    });
    small.emplace(8);
    if (GetParam()) small->make_current();
  }

  // On a whole H100 these ask for clusters of 16 blocks, and for cooperative launches of 59 and 264.
  static void for_each_wide_launch(cudaStream_t stream,
                                   const std::function<void(const context&, const even_scatter&)>& visit) {
    using enum detail::strategy;
    for (const auto& [forced, bins] : {std::pair{segments, 8000},
                                       {segments, 20'000},
                                       {segments, 30'000},
                                       {direct, 4000},
                                       {direct, 80'000}}) {
      SCOPED_TRACE(std::string(name_of(forced)) + " into " + std::to_string(bins));
      const context where = backend{true, forced}.open(stream);
      visit(where, even_scatter(where, bins, 1));
    }
  }

  std::optional<green_context> small;
};

TEST_P(GreenContext, NoLaunchFailsOnTheWayToOneThatFits) {
  for_each_wide_launch(small->stream(), [](const context& where, const even_scatter& job) {
    // One error of the test's own shows that the count works.
    ASSERT_EQ(cudaSetDevice(1000), cudaErrorInvalidDevice);
    errors_taken = 0;
    cudaGetLastError();
    job.run(where);
    cudaGetLastError();
    EXPECT_EQ(errors_taken, 1);
    EXPECT_EQ(job.mistakes(), "");
  });
}

TEST_P(GreenContext, AFirstCallCanBeCaptured) {
  for_each_wide_launch(small->stream(), [&](const context& where, const even_scatter& job) {
    const cuda_graph graph(small->stream(), [&] { job.run(where); });
    graph.replay();
    EXPECT_EQ(job.mistakes(), "");
  });
}

TEST_P(GreenContext, EveryStrategyGivesTheOraclesBits) {
  std::vector<backend> backends = backends_of(true);
  std::erase_if(backends, [](const backend& which) { return which.shared_kib != 0; });
  expect_the_oracles_bits(backends, small->stream());
}

INSTANTIATE_TEST_SUITE_P(, GreenContext, testing::Bool(), [](const auto& current) {
  return current.param ? "cuda_current" : "cuda_by_stream";
});

// Takes the pool from a GPU that has one.
class WithoutPools : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (IsSkipped()) return;
    device = const_cast<detail::cuda::device_state*>(&detail::cuda::open_device(where.device()));
    before_ = *device;
    device->pool = nullptr;
    where = GetParam().open(stream.emplace());
  }
  void TearDown() override {
    if (device != nullptr) *device = before_;
    where = context::cpu();
  }

  std::optional<cuda_stream> stream;
  detail::cuda::device_state* device = nullptr;

 private:
  detail::cuda::device_state before_;
};

TEST_P(WithoutPools, CallsGiveTheOraclesBits) { expect_the_oracles_bits({GetParam()}, *stream); }

TEST_P(WithoutPools, ScratchComesFromTheCallersAllocator) {
  const auto lender = std::make_shared<fenced_allocator>(where);
  where = GetParam().open();
  where.set_allocator(lender);
  const even_scatter job(where, 20'000, 1);
  job.run(where);
  EXPECT_EQ(job.mistakes(), "");
  EXPECT_GT(lender->most_lent, 0);
}

TEST_P(WithoutPools, CallsDoNotWaitForTheStream) {
  const even_scatter job(where, 20'000, 1);
  job.run(where);
  gate closed(*stream);
  job.run(where);
  closed.open();
  EXPECT_EQ(job.mistakes(), "");
  EXPECT_FALSE(closed.gave_up());
}

TEST_P(WithoutPools, ABlockIsReusedOnlyByItsOwnStream) {
  const void* const freed = buffer(where, f32, {1000}).data();
  const cuda_stream other;
  EXPECT_NE(buffer(GetParam().open(other), f32, {1000}).data(), freed);
  EXPECT_EQ(buffer(where, f32, {999}).data(), freed);
}

TEST_P(WithoutPools, UnusedMemoryPastTheLimitIsFreed) {
  device->kept_bytes = 1 << 20;
  const void* const freed = buffer(where, f32, {1 << 20}).data();
  cudaPointerAttributes found{};
  check(cudaPointerGetAttributes(&found, freed));
  EXPECT_EQ(found.type, cudaMemoryTypeUnregistered);
}

TEST_P(WithoutPools, AGraphKeepsItsScratch) {
  const even_scatter job(where, 20'000, 1);
  const cuda_graph graph(*stream, [&] { job.run(where); });
  // Running out of memory frees all that the library holds and no longer needs.
  EXPECT_THROW(buffer(where, f64, {int64_t{1} << 38}), memory_error);
  graph.replay();
  EXPECT_EQ(job.mistakes(), "");
}

INSTANTIATE_TEST_SUITE_P(, WithoutPools, testing::Values(backend{true}), testing::PrintToStringParamName());

}  // namespace
}  // namespace samebits::test

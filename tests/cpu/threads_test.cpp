#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <bit>
#include <cstdlib>
#include <filesystem>
#include <thread>
#include <vector>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "samebits/samebits.hpp"
#include "support/random_job.hpp"

namespace samebits::test {
namespace {

class Threads : public testing::Test {
 protected:
  void SetUp() override { TearDown(); }
  void TearDown() override {
    unsetenv("SAMEBITS_NUM_THREADS");
    set_num_threads(0);
  }
};

float sum_of_copies(float value, std::size_t count) {
  const std::vector<float> values(count, value);
  std::vector<float> total(1);
  reduce(context::cpu(), reduction::sum, values, total);
  return total[0];
}

int running_threads() {
  return static_cast<int>(std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}));
}

// For a child process, which has no threads from earlier tests.
[[noreturn]] void exit_with_threads_started(std::size_t elements, int allowed) {
  // A sanitizer starts a thread of its own beside the first.
  std::thread(pause).detach();
  set_num_threads(allowed);
  const int before = running_threads();
  const bool is_right = sum_of_copies(1, elements) == static_cast<float>(elements);
  std::_Exit(is_right ? running_threads() - before : 99);
}

TEST_F(Threads, SmallInputsStartNone) {
  EXPECT_EXIT(exit_with_threads_started(10'000, 4), testing::ExitedWithCode(0), "");
}

TEST_F(Threads, LargeInputsUseAsManyAsAllowed) {
  EXPECT_EXIT(exit_with_threads_started(1 << 22, 4), testing::ExitedWithCode(3), "");
  EXPECT_EXIT(exit_with_threads_started(1 << 22, 1), testing::ExitedWithCode(0), "");
}

TEST_F(Threads, CountFollowsAffinity) {
  std::thread([] {
    cpu_set_t cores;
    ASSERT_EQ(sched_getaffinity(0, sizeof(cores), &cores), 0);
    EXPECT_EQ(get_num_threads(), CPU_COUNT(&cores));
    CPU_ZERO(&cores);
    CPU_SET(sched_getcpu(), &cores);
    ASSERT_EQ(sched_setaffinity(0, sizeof(cores), &cores), 0);
    EXPECT_EQ(get_num_threads(), 1);
  }).join();
}

TEST_F(Threads, TheCallOverridesTheEnvironment) {
  setenv("SAMEBITS_NUM_THREADS", "5", 1);
  EXPECT_EQ(get_num_threads(), 5);
  set_num_threads(3);
  EXPECT_EQ(get_num_threads(), 3);
  set_num_threads(0);
  EXPECT_EQ(get_num_threads(), 5);
}

TEST_F(Threads, ACountThatMakesNoSenseIsRefused) {
  EXPECT_THROW(set_num_threads(-1), value_error);
  for (const char* text : {"many", "-2", "4x"}) {
    setenv("SAMEBITS_NUM_THREADS", text, 1);
    EXPECT_THROW(sum_of_copies(1, 10), value_error) << text;
  }
}

TEST_F(Threads, ServeSeveralCallersAtOnce) {
  set_num_threads(3);
  const context shared = context::cpu();
  std::vector<std::jthread> callers;
  for (const job_kind kind : {job_kind::whole_array, job_kind::scatter_line, job_kind::scatter_rows,
                              job_kind::histogram, job_kind::group_by}) {
    callers.emplace_back([&shared, kind] {
      for (std::uint64_t seed = 5000; seed < 5030; ++seed) {
        const auto job = random_job::make({kind, seed});
        EXPECT_EQ(difference(job->run(shared), job->expected()), "") << job->description();
      }
    });
  }
}

#ifdef __x86_64__
TEST_F(Threads, FlushToZeroChangesNothingAndIsLeftOn) {
  constexpr unsigned flush_results_and_inputs = 0x8040;
  constexpr unsigned sticky_flags = 0x3f;
  constexpr std::uint32_t count = 1 << 20;
  set_num_threads(3);
  const unsigned usual = _mm_getcsr();
  _mm_setcsr(usual | flush_results_and_inputs);
  const float total = sum_of_copies(std::bit_cast<float>(1U), count);
  const unsigned afterwards = _mm_getcsr();
  _mm_setcsr(usual);
  EXPECT_EQ(std::bit_cast<std::uint32_t>(total), count);
  EXPECT_EQ(afterwards | sticky_flags, usual | flush_results_and_inputs | sticky_flags);
}
#endif

}  // namespace
}  // namespace samebits::test

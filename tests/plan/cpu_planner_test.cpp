#include "plan/cpu/planner.hpp"

#include <gtest/gtest.h>

#include "jobs.hpp"
#include "samebits/error.hpp"

namespace samebits::detail {
namespace {

cpu_plan plan_of(const job& work, int threads = 16, const plan_request& request = {}) {
  return plan_for_cpu(work, request, threads, {});
}

TEST(CpuPlanner, ChoosesByTheJobsShape) {
  EXPECT_EQ(plan_of(sum_of(1 << 24, 0)).method, strategy::panels);
  EXPECT_EQ(plan_of(scatter_of(reduction::bit_xor, dtype::int32, 1 << 24, 0)).method, strategy::one_bin);
  EXPECT_EQ(plan_of(sum_of(1 << 24, 1 << 16)).method, strategy::private_bins);
  EXPECT_EQ(plan_of(sum_of(1 << 24, 1 << 22)).method, strategy::partition);
  EXPECT_EQ(plan_of(sum_of(1 << 18, 1 << 16, 64)).method, strategy::segments);
  EXPECT_EQ(plan_of(sum_of(1000, 1 << 16)).method, strategy::sparse_bins);
}

TEST(CpuPlanner, HashesWideRowsOnlyAmongVeryManyKeys) {
  const auto method_for = [](int64_t keys) {
    job work = sum_of(100, keys, 64);
    work.terms.values.simple = work.terms.values.aligned = true;
    work.terms.values.steps[2] = sizeof(float);
    return plan_of(work).method;
  };
  EXPECT_EQ(method_for(2000), strategy::panels);
  EXPECT_EQ(method_for(20'000), strategy::sparse_bins);
}

TEST(CpuPlanner, GivesThreadsOnlyToLargeJobs) {
  EXPECT_EQ(plan_of(sum_of(10'000, 256)).threads, 1);
  EXPECT_EQ(plan_of(sum_of(1 << 24, 256)).threads, 16);
}

TEST(CpuPlanner, KeepsCopiesOfSmallTablesForFrequentKeys) {
  EXPECT_GT(plan_of(sum_of(1 << 24, 256)).table_copies, 1);
  EXPECT_EQ(plan_of(sum_of(1 << 24, 1 << 16)).table_copies, 1);
}

TEST(CpuPlanner, MemoryForEachThreadDoesNotGrowWithTheBins) {
  const job work = sum_of(1 << 24, 1 << 26);
  const int64_t for_more_threads =
      scratch_bytes(work, plan_of(work, 64)) - scratch_bytes(work, plan_of(work, 1));
  EXPECT_LT(for_more_threads / 63, 4 << 20);
}

TEST(CpuPlanner, EveryPlanKeepsToAScratchLimit) {
  for_each_job([](const job& work) {
    const cpu_plan plan = plan_of(work, 16, {.scratch_limit = 1 << 20});
    ASSERT_TRUE(cpu_can_run(plan.method, work)) << words_for(work);
    ASSERT_LE(scratch_bytes(work, plan), 1 << 20) << words_for(work);
  });
}

TEST(CpuPlanner, RefusesALimitThatNothingFits) {
  EXPECT_THROW(plan_of(sum_of(1 << 24, 1 << 20), 16, {.scratch_limit = 100}), memory_error);
}

}  // namespace
}  // namespace samebits::detail

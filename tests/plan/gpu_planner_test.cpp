// The GPU planner is plain C++, so its promises are checked here for any size of job and of GPU.
#include "plan/gpu_planner.hpp"

#include <gtest/gtest.h>

#include <functional>

#include "api/operation.hpp"
#include "samebits/error.hpp"
#include "samebits/reduce.hpp"

namespace samebits::detail {
namespace {

constexpr gpu_facts h100{132, 227 * 1024, true};
constexpr gpu_facts every_gpu[] = {
    h100, {108, 163 * 1024, true}, {128, 99 * 1024, false}, {40, 64 * 1024, false}};

// No bins means no keys.
job scatter_of(reduction reduce, dtype type, int64_t length, int64_t bins, int64_t row = 1) {
  job work;
  work.shape = {1, length, row};
  work.values.source.present = true;
  work.values.source.type = type;
  if (bins > 0) {
    work.keys.kind = key_kind::index;
    work.keys.size = bins;
    work.keys.index.type = dtype::int32;
  }
  set_operation(work, reduce, false);
  work.result.type = result_type(reduce, type);
  return work;
}

job sum_of(int64_t length, int64_t bins, int64_t row = 1) {
  return scatter_of(reduction::sum, dtype::float32, length, bins, row);
}

gpu_plan plan_of(const job& work, const gpu_facts& facts = h100, const plan_request& request = {}) {
  return plan_for_gpu(work, facts, {}, request);
}

std::string words_for(const job& work, const gpu_facts& facts) {
  return std::string(name_of(work.result.reduce)) + " of " + std::to_string(work.shape.length) + " x " +
         std::to_string(work.shape.inner) + " " + std::string(name_of(work.result.value_type)) + " into " +
         std::to_string(work.keys.size) + " with " + std::to_string(facts.shared_bytes) + " shared bytes";
}

void for_each_job_and_gpu(const std::function<void(const job&, const gpu_facts&)>& check) {
  const std::pair<reduction, dtype> operations[] = {
      {reduction::count, dtype::int32},  {reduction::sum, dtype::float16}, {reduction::sum, dtype::float32},
      {reduction::mean, dtype::float64}, {reduction::sum, dtype::int8},    {reduction::max, dtype::float32},
      {reduction::min, dtype::int64}};
  for (const auto& [reduce, type] : operations) {
    for (int64_t length = 1; length < int64_t{1} << 33; length = 7 * length + 3) {
      for (int64_t bins = 0; bins < int64_t{1} << 30; bins = 3 * bins + 1) {
        for (const int64_t row : {1, 3, 128}) {
          for (const gpu_facts& facts : every_gpu) check(scatter_of(reduce, type, length, bins, row), facts);
          if (testing::Test::HasFailure()) return;
        }
      }
    }
  }
}

TEST(GpuPlanner, ChoosesByTheJobsShape) {
  EXPECT_EQ(plan_of(sum_of(1000, 256)).method, strategy::single_block);
  EXPECT_EQ(plan_of(sum_of(1 << 26, 0)).method, strategy::one_bin);
  EXPECT_EQ(plan_of(sum_of(1 << 26, 4096)).method, strategy::private_bins);
  EXPECT_EQ(plan_of(sum_of(1 << 26, 1 << 20)).method, strategy::partition);
  EXPECT_EQ(plan_of(sum_of(1 << 22, 1 << 10, 128)).method, strategy::segments);
}

TEST(GpuPlanner, PartitionsSoonerWithLessSharedMemory) {
  EXPECT_EQ(plan_of(sum_of(1 << 26, 1 << 14)).method, strategy::private_bins);
  EXPECT_EQ(plan_of(sum_of(1 << 26, 1 << 14), every_gpu[3]).method, strategy::partition);
}

TEST(GpuPlanner, AvoidsFloat64WhereItIsSlow) {
  EXPECT_TRUE(plan_of(sum_of(1 << 26, 0)).use_float64);
  EXPECT_FALSE(plan_of(sum_of(1 << 26, 0), every_gpu[2]).use_float64);
}

TEST(GpuPlanner, EveryLaunchFitsTheGpu) {
  for_each_job_and_gpu([](const job& work, const gpu_facts& facts) {
    for (const strategy forced : all_strategies) {
      const gpu_plan plan = plan_of(work, facts, {forced});
      for (const launch_shape& launch : {plan.single_block, plan.one_bin.launch, plan.private_bins.launch,
                                         plan.partition.split, plan.partition.fill}) {
        const bool fits = launch.shared_bytes + static_shared_bytes <= facts.shared_bytes &&
                          launch.blocks >= 1 && launch.blocks <= INT32_MAX && launch.threads >= 32 &&
                          launch.threads <= 1024;
        ASSERT_TRUE(fits) << name_of(forced) << ": " << words_for(work, facts);
      }
    }
  });
}

TEST(GpuPlanner, ScratchFollowsTheInputAndOutputNotTheValuesRange) {
  for_each_job_and_gpu([](const job& work, const gpu_facts& facts) {
    const int64_t indices = work.keys.kind == key_kind::index ? work.shape.length : 0;
    const int64_t inputs = 4 * indices + work.shape.elements() * size_of(work.result.value_type);
    const int64_t output = work.bins() * size_of(work.result.type);
    const gpu_plan plan = plan_of(work, facts);
    ASSERT_LE(plan.scratch_bytes, (64 << 20) + 2 * output + std::max(inputs * 3 / 2, 24 * indices))
        << name_of(plan.method) << ": " << words_for(work, facts);
  });
}

TEST(GpuPlanner, TakesMorePassesUnderAScratchLimit) {
  const gpu_plan plan = plan_of(sum_of(1 << 26, 1 << 20), h100, {.scratch_limit = 1 << 20});
  EXPECT_LE(plan.scratch_bytes, 1 << 20);
  EXPECT_LT(plan.bins_per_pass, 1 << 20);
}

TEST(GpuPlanner, RefusesALimitThatNothingFits) {
  EXPECT_THROW(plan_of(sum_of(1 << 26, 1 << 20), h100, {.scratch_limit = 100}), memory_error);
}

}  // namespace
}  // namespace samebits::detail

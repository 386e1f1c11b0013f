// The GPU planner is plain C++, so its promises are checked here for any size of job and of GPU.
#include "plan/gpu/planner.hpp"

#include <gtest/gtest.h>

#include "api/columns.hpp"
#include "jobs.hpp"
#include "samebits/error.hpp"

namespace samebits::detail {
namespace {

constexpr gpu_facts h100{132, 227 * 1024, true};
constexpr gpu_facts every_gpu[] = {
    h100, {108, 163 * 1024, true}, {128, 99 * 1024, false}, {40, 64 * 1024, false}};

gpu_plan plan_of(const job& work, const gpu_facts& facts = h100, const plan_request& request = {}) {
  return plan_for_gpu(work, facts, {}, request);
}

void for_each_job_and_gpu(const std::function<void(const job&, const gpu_facts&)>& check) {
  for (const gpu_facts& facts : every_gpu) {
    SCOPED_TRACE(std::to_string(facts.shared_bytes) + " shared bytes");
    for_each_job([&](const job& work) { check(work, facts); });
  }
}

TEST(GpuPlanner, ChoosesByTheJobsShape) {
  EXPECT_EQ(plan_of(sum_of(1000, 256)).method, strategy::single_block);
  EXPECT_EQ(plan_of(sum_of(1 << 26, 0)).method, strategy::one_bin);
  EXPECT_EQ(plan_of(sum_of(1 << 26, 4096)).method, strategy::private_bins);
  EXPECT_EQ(plan_of(sum_of(1 << 26, 1 << 20)).method, strategy::partition);
  EXPECT_EQ(plan_of(sum_of(1 << 20, 1 << 14)).method, strategy::direct);
  EXPECT_EQ(plan_of(sum_of(1 << 22, 1 << 17, 3)).method, strategy::direct);
  EXPECT_EQ(plan_of(sum_of(1 << 22, 1 << 10, 128)).method, strategy::segments);
}

TEST(GpuPlanner, ReadsALongInputOnlyAFewTimes) {
  EXPECT_EQ(plan_of(sum_of(1 << 24, 1 << 18, 4)).method, strategy::direct);
  EXPECT_EQ(plan_of(sum_of(1 << 24, 1 << 22, 4)).method, strategy::segments);
  job work = sum_of(1 << 22, 1 << 20, 16);
  EXPECT_EQ(plan_of(work).method, strategy::segments);
  work.keys.index_per_slice = false;
  EXPECT_EQ(plan_of(work).method, strategy::partition);
}

TEST(GpuPlanner, PartitionsCountsSoonerThanSums) {
  EXPECT_EQ(plan_of(sum_of(1 << 22, 1 << 19)).method, strategy::direct);
  for (const reduction reduce : {reduction::count, reduction::mean})
    EXPECT_EQ(plan_of(scatter_of(reduce, dtype::float32, 1 << 22, 1 << 19)).method, strategy::partition);
}

TEST(GpuPlanner, ReadiesDirectBesideAPartitionOnlyIfAllItsWordsFit) {
  const job work = sum_of(1 << 24, 1 << 25);
  const gpu_plan roomy = plan_of(work);
  EXPECT_EQ(roomy.method, strategy::partition);
  EXPECT_NE(roomy.direct.longest_run, 0);
  const gpu_plan tight = plan_of(work, h100, {.scratch_limit = 270 << 20});
  EXPECT_EQ(tight.method, strategy::partition);
  EXPECT_EQ(tight.direct.longest_run, 0);
}

TEST(GpuPlanner, EveryGroupingFitsItsBlocks) {
  for (const gpu_facts& facts : {every_gpu[3], gpu_facts{132, 227 * 1024, true, 50 << 20, true}}) {
    for (const int64_t length : {0, 1, 5000, 65'536, 600'000, 1 << 24, INT32_MAX - 1}) {
      for (const int64_t size : {1, 1000, 12'288, 1 << 20, 8'380'415, INT32_MAX - 1}) {
        SCOPED_TRACE(std::to_string(length) + " slices, " + std::to_string(size) + " keys");
        const grouping_plan plan = plan_groups(length, size, facts, {}).grouping;
        const int slices_per_thread = most_tile_slices / max_block_threads;
        EXPECT_LE(plan.shared_bytes() + static_shared_bytes, facts.shared_bytes);
        EXPECT_GE(int64_t{plan.tiles} * plan.tile_slices, length);
        EXPECT_LE(plan.tile_slices, plan.threads * slices_per_thread);
        EXPECT_LE(plan.blocks, plan.threads);
        EXPECT_LT(plan.ranges, plan.threads);
        EXPECT_LE(plan.range_keys.value(), most_range_keys);
        EXPECT_TRUE(plan.ranges == 0 || int64_t{plan.ranges} * plan.range_keys.value() > size);
        EXPECT_TRUE(plan.tables.shared_bytes == 0 ||
                    length <= plan.tables.blocks * plan.tables.threads * slices_per_thread);
      }
    }
  }
}

TEST(GpuPlanner, ChainsManyLinesWhoseBinsAreMostlyEmpty) {
  job work = sum_of(2000, 10'000);
  work.keys.index_per_slice = false;
  EXPECT_NE(plan_of(work).method, strategy::chains);
  work.shape.outer = 500;
  EXPECT_EQ(plan_of(work).method, strategy::chains);
  work.keys.size = 100;
  EXPECT_NE(plan_of(work).method, strategy::chains);
}

TEST(GpuPlanner, PartitionsSoonerWithLessSharedMemory) {
  EXPECT_EQ(plan_of(sum_of(1 << 26, 1 << 15)).method, strategy::private_bins);
  EXPECT_EQ(plan_of(sum_of(1 << 26, 1 << 15), every_gpu[3]).method, strategy::partition);
}

TEST(GpuPlanner, AvoidsFloat64WhereItIsSlow) {
  EXPECT_TRUE(plan_of(sum_of(1 << 26, 0)).use_float64);
  EXPECT_FALSE(plan_of(sum_of(1 << 26, 0), every_gpu[2]).use_float64);
  job rows = sum_of(400'000, 40'000, 256);
  rows.terms.values = make_column({nullptr, dtype::float32, {400'000, 256}}, groups_around(0, 2));
  EXPECT_EQ(plan_of(rows).segments.gather.loader, row_loader::across);
  EXPECT_EQ(plan_of(rows, every_gpu[2]).segments.gather.loader, row_loader::float32_rows);
}

TEST(GpuPlanner, EveryLaunchFitsTheGpu) {
  for_each_job_and_gpu([](const job& work, const gpu_facts& facts) {
    for (const strategy forced : all_strategies) {
      const gpu_plan plan = plan_of(work, facts, {forced});
      for (const launch_shape& launch :
           {plan.single_block, plan.one_bin.launch, plan.private_bins.launch, plan.partition.split,
            plan.partition.fill, plan.segments.gather.launch, plan.chains.launch}) {
        ASSERT_TRUE(fits(launch, facts)) << name_of(forced) << ": " << words_for(work);
      }
    }
  });
}

TEST(GpuPlanner, EveryColumnOfATileHasAThreadUnderAnyTuning) {
  for (const dtype type : {dtype::float16, dtype::float32, dtype::float64}) {
    for (const int64_t threads : {32, 128, 256}) {
      const gpu_tuning tuning{.gather_block_threads = threads, .tile_vectors = 32};
      job work = scatter_of(reduction::sum, type, 5000, 61, 512);
      const int64_t bytes = size_of(type);
      work.terms.values = {.type = type,
                           .present = true,
                           .ends = {0, 1, 2},
                           .steps = {0, 512 * bytes, bytes},
                           .extents = {5000, 512},
                           .strides = {512 * bytes, bytes}};
      const gather_plan plan = plan_for_gpu(work, h100, tuning, {strategy::segments}).segments.gather;
      EXPECT_EQ(plan.width, vector_bytes / size_of(type));
      EXPECT_LE(plan.width << plan.tile_shift, plan.launch.threads) << words_for(work);
    }
  }
}

TEST(GpuPlanner, ScratchFollowsTheInputAndOutputNotTheValuesRange) {
  for_each_job_and_gpu([](const job& work, const gpu_facts& facts) {
    const gpu_plan plan = plan_of(work, facts);
    ASSERT_LE(plan.scratch_bytes, promised_scratch(work)) << name_of(plan.method) << ": " << words_for(work);
  });
}

TEST(GpuPlanner, TakesMorePassesUnderAScratchLimit) {
  const gpu_plan plan = plan_of(sum_of(1 << 26, 1 << 20), h100, {.scratch_limit = 1 << 20});
  EXPECT_LE(plan.scratch_bytes, 1 << 20);
  EXPECT_LT(plan.bins_per_pass, 1 << 20);
}

TEST(GpuPlanner, OnlyAnAccumulatorKeepsScratchAndOnlyALittle) {
  kept_scratch kept;
  const auto keeps = [&](int64_t bins, int64_t scratch_limit = INT64_MAX) {
    job batch = sum_of(1 << 24, bins);
    batch.finish = job_finish(bin_table{});
    return plan_of(batch, h100, {strategy::private_bins, scratch_limit, nullptr, &kept}).keeps_scratch;
  };
  EXPECT_TRUE(keeps(4096));
  EXPECT_FALSE(keeps(1 << 18));
  EXPECT_FALSE(keeps(4096, 1 << 16));
  EXPECT_FALSE(plan_of(sum_of(1 << 24, 4096), h100, {.kept = &kept}).keeps_scratch);
}

TEST(GpuPlanner, RefusesALimitThatNothingFits) {
  EXPECT_THROW(plan_of(sum_of(1 << 26, 1 << 20), h100, {.scratch_limit = 100}), memory_error);
}

}  // namespace
}  // namespace samebits::detail

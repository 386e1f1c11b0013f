// The planners for exact products: what they choose, and that their plans fit any job and any processor.
#include "api/columns.hpp"
#include "jobs.hpp"
#include "plan/cpu/planner.hpp"
#include "plan/gpu/planner.hpp"
#include "samebits/error.hpp"

namespace samebits::detail {
namespace {

constexpr gpu_facts h100{};
constexpr gpu_facts t4{40, 64 * 1024, false, 4 << 20, false};

// Of dense rows. Sums and means have a weight for each slice. No bins means no keys.
job product_of(reduction reduce, dtype type, int64_t length, int64_t bins, int64_t row = 1) {
  const bool has_weights = reduce <= reduction::mean;
  const reduction_spec& chosen = spec_for(reduce, has_weights, 0);
  const axis_groups axes = groups_around(0, 2);
  job work = scatter_of(reduction::sum, type, length, bins, row);
  work.terms.values = make_column({nullptr, type, {length, row}}, axes);
  if (has_weights) work.terms.weights = make_column({nullptr, type, {length, row}, {size_of(type), 0}}, axes);
  set_total(work, chosen, false);
  work.finish = finish_for(chosen, type, result_type(reduce, type));
  return work;
}

job variance_of(int64_t length, int64_t bins, int64_t row = 1) {
  return product_of(reduction::var, dtype::float32, length, bins, row);
}

void for_each_product(const std::function<void(const job&)>& check) {
  const std::pair<reduction, dtype> operations[] = {{reduction::var, dtype::float32},
                                                    {reduction::norm, dtype::float64},
                                                    {reduction::sum, dtype::bfloat16},
                                                    {reduction::mean, dtype::float64},
                                                    {reduction::sum, dtype::int64}};
  for (const auto& [reduce, type] : operations) {
    for (int64_t length = 1; length < int64_t{1} << 33; length = 7 * length + 3) {
      for (int64_t bins = 0; bins < int64_t{1} << 30; bins = 3 * bins + 1) {
        for (const int64_t row : {1, 3, 128}) check(product_of(reduce, type, length, bins, row));
        if (testing::Test::HasFailure()) return;
      }
    }
  }
}

gpu_plan on_gpu(const job& given, const gpu_facts& facts = h100, const plan_request& asked = {}) {
  return plan_for_gpu(given, facts, {}, asked);
}

TEST(GpuProductPlanner, ChoosesByTheJobsShape) {
  EXPECT_EQ(on_gpu(variance_of(1 << 25, 16)).method, strategy::private_bins);
  EXPECT_EQ(on_gpu(variance_of(1 << 25, 1 << 21)).method, strategy::partition);
  EXPECT_EQ(on_gpu(variance_of(1 << 16, 16)).method, strategy::segments);
  EXPECT_EQ(on_gpu(variance_of(400'000, 40'000, 128)).method, strategy::segments);
}

TEST(GpuProductPlanner, PartitionsSoonerWithLessSharedMemory) {
  EXPECT_EQ(on_gpu(variance_of(1 << 25, 4000)).method, strategy::private_bins);
  EXPECT_EQ(on_gpu(variance_of(1 << 25, 4000), t4).method, strategy::partition);
}

TEST(GpuProductPlanner, NeverPartitionsWeightsOrIntegers) {
  for (const job& given : {product_of(reduction::sum, dtype::float32, 1 << 25, 1 << 21),
                           product_of(reduction::var, dtype::int32, 1 << 25, 1 << 21)})
    EXPECT_EQ(on_gpu(given, h100, {strategy::partition}).method, strategy::segments);
}

TEST(GpuProductPlanner, LoadsVectorsOnlyWhereValuesAndWeightsLieAlike) {
  job line = product_of(reduction::sum, dtype::float32, 1 << 20, 0);
  job rows = product_of(reduction::sum, dtype::float32, 1 << 20, 1000, 128);
  EXPECT_EQ(on_gpu(line).method, strategy::one_bin);
  EXPECT_EQ(on_gpu(rows).segments.gather.width, 4);
  alignas(16) const std::byte memory[8]{};
  line.terms.values.data = rows.terms.values.data = memory + sizeof(float);
  EXPECT_EQ(on_gpu(line).method, strategy::segments);
  EXPECT_EQ(on_gpu(line).segments.gather.loader, row_loader::single);
  EXPECT_EQ(on_gpu(rows).segments.gather.width, 1);
}

TEST(GpuProductPlanner, EveryLaunchFitsTheGpu) {
  for_each_product([](const job& given) {
    for (const gpu_facts& facts : {h100, t4}) {
      for (const strategy forced : {strategy::private_bins, strategy::partition, strategy::segments}) {
        const gpu_plan plan = on_gpu(given, facts, {forced});
        const launch_shape gather =
            plan.method == strategy::segments ? plan.segments.gather.launch : launch_shape{};
        for (const launch_shape& launch :
             {gather, plan.private_bins.launch, plan.partition.split, plan.partition.fill})
          ASSERT_TRUE(fits(launch, facts)) << name_of(forced) << ": " << words_for(given);
      }
    }
  });
}

TEST(GpuProductPlanner, ScratchIsWhatTheContractPromises) {
  for_each_product([](const job& given) {
    const int64_t weights = given.has_weights() ? given.shape.length * size_of(given.terms.weights.type) : 0;
    for (const gpu_facts& facts : {h100, t4})
      ASSERT_LE(on_gpu(given, facts).scratch_bytes, promised_scratch(given, weights)) << words_for(given);
  });
}

TEST(GpuProductPlanner, TakesMorePassesUnderAScratchLimitOrRefusesIt) {
  const job given = variance_of(1 << 25, 1 << 21);
  const gpu_plan plan = on_gpu(given, h100, {.scratch_limit = 1 << 20});
  EXPECT_LE(plan.scratch_bytes, 1 << 20);
  EXPECT_LT(plan.bins_per_pass, 1 << 21);
  EXPECT_THROW(on_gpu(given, h100, {.scratch_limit = 100}), memory_error);
}

cpu_plan on_cpu(const job& given, const plan_request& asked = {}) {
  return plan_for_cpu(given, asked, 16, {});
}

TEST(CpuProductPlanner, ChoosesByTheJobsShape) {
  EXPECT_EQ(on_cpu(variance_of(1 << 24, 0)).method, strategy::panels);
  EXPECT_EQ(on_cpu(variance_of(1 << 24, 1000)).method, strategy::private_bins);
  EXPECT_EQ(on_cpu(variance_of(1 << 24, 1 << 23)).method, strategy::partition);
  EXPECT_EQ(on_cpu(variance_of(1 << 20, 1 << 18, 8)).method, strategy::segments);
  EXPECT_EQ(on_cpu(variance_of(1 << 18, 1000, 64)).method, strategy::panels);
  EXPECT_EQ(on_cpu(variance_of(1000, 1 << 20)).method, strategy::sparse_bins);
}

TEST(CpuProductPlanner, SharesOneLongLineAmongThreadsButNotAShortOne) {
  EXPECT_EQ(on_cpu(variance_of(1 << 24, 0)).threads, 16);
  EXPECT_EQ(on_cpu(variance_of(1000, 0)).threads, 1);
}

TEST(CpuProductPlanner, ItsThreadsTablesKeepToAScratchLimit) {
  constexpr int64_t limit = 1 << 20;
  for_each_product([&](const job& given) {
    const cpu_plan plan = on_cpu(given, {.scratch_limit = limit});
    ASSERT_TRUE(cpu_can_run(plan.method, given) && plan.threads >= 1 && plan.threads <= 16)
        << words_for(given);
    ASSERT_LE(scratch_bytes(given, plan), limit) << words_for(given);
  });
  EXPECT_THROW(on_cpu(variance_of(1 << 24, 1 << 20), {.scratch_limit = 100}), memory_error);
}

job batch_of(int64_t length, int64_t bins) {
  job batch = variance_of(length, bins);
  const product_format& format = batch.total.products;
  batch.finish = job_finish(format.split({nullptr, 0, format.layout()}));
  return batch;
}

TEST(GpuProductPlanner, AddsToKeptTotalsInOnePassWithoutATable) {
  const gpu_plan plan = on_gpu(batch_of(1 << 20, 1 << 20));
  EXPECT_EQ(plan.method, strategy::direct);
  EXPECT_EQ(plan.bins_per_pass, 1 << 20);
  EXPECT_EQ(plan.scratch_bytes, scratch_layout{}.bytes);
}

TEST(CpuProductPlanner, AddsOnlyAThinBatchStraightToKeptTotals) {
  EXPECT_EQ(on_cpu(batch_of(1000, 1 << 20)).method, strategy::sparse_bins);
  EXPECT_EQ(on_cpu(batch_of(1 << 20, 1 << 20)).method, strategy::partition);
}

}  // namespace
}  // namespace samebits::detail

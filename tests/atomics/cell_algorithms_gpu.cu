// Cells in Thrust and CUB, and the kernel that rounds them.
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/transform_reduce.h>

#include <cub/block/block_reduce.cuh>

#include "on_gpu.cuh"
#include "places.hpp"
#include "samebits/exact.hpp"
#include "samebits/fixed.hpp"
#include "samebits/round_and_clear.hpp"

namespace samebits::test {
namespace {

constexpr int threads = 128;

class OnGpu : public testing::Test {
  void SetUp() override {
    if (!gpu_is_present()) GTEST_SKIP() << "no GPU";
  }
};

// Ones, between two terms that would swallow them.
std::vector<float> hidden_ones(int count) {
  std::vector<float> terms(count + 2, 1);
  terms.front() = 0x1p40F;
  terms.back() = -0x1p40F;
  return terms;
}

TEST_F(OnGpu, ThrustReducesTermsAndCells) {
  using cell = exact<float>;
  const thrust::device_vector<float> terms = hidden_ones(100000);
  EXPECT_EQ(thrust::transform_reduce(terms.begin(), terms.end(), to_cell<cell>{}, cell{}, cuda::std::plus<>{})
                .value(),
            100000);
  const thrust::device_vector<cell> cells(1000, cell(0x1p40F) + 1 - 0x1p40F);
  EXPECT_EQ(thrust::reduce(cells.begin(), cells.end(), cell{}).value(), 1000);
}

template <class Cell>
__global__ void sum_in_block(const float* terms, Cell* total) {
  using reducer = cub::BlockReduce<Cell, threads>;
  __shared__ typename reducer::TempStorage storage;
  const Cell sum = reducer(storage).Sum(Cell(terms[threadIdx.x]));
  if (threadIdx.x == 0) *total = sum;
}

template <class Cell>
float block_sum() {
  const on_gpu terms(hidden_ones(threads - 2));
  const on_gpu total{std::vector<Cell>(1)};
  sum_in_block<<<1, threads>>>(terms.data(), total.data());
  return total.read()[0].value();
}

TEST_F(OnGpu, CubReducesCells) {
  EXPECT_EQ(block_sum<exact<float>>(), threads - 2);
  EXPECT_EQ((block_sum<fixed<float, 0>>()), threads - 2);
}

template <class Cell>
void expect_rounding_and_clearing() {
  // More than one block's worth. The last stays empty.
  std::vector<Cell> start(1000, Cell(16777216) + 1);
  start.back() = {};
  for (const bool accumulate : {false, true}) {
    const on_gpu cells(start);
    const on_gpu out{std::vector<float>(start.size() + 1, 0.5F)};
    ASSERT_EQ(round_and_clear(cells.data(), out.data(), start.size(), {.accumulate = accumulate}),
              cudaSuccess);
    // 16777217 is a tie, which the old half decides.
    std::vector<float> expected(start.size() - 1, accumulate ? 16777218.0F : 16777216.0F);
    expected.insert(expected.end(), {accumulate ? 0.5F : 0.0F, 0.5F});
    EXPECT_EQ(out.read(), expected);
    EXPECT_TRUE(cells.read() == std::vector<Cell>(start.size()));
  }
}

TEST_F(OnGpu, RoundAndClearRoundsOnceOntoTheOldValuesIfAsked) {
  expect_rounding_and_clearing<exact<float>>();
  expect_rounding_and_clearing<exact<double>>();
  expect_rounding_and_clearing<fixed<float, -8>>();
}

}  // namespace
}  // namespace samebits::test

// Cells beside Thrust, CUB, CUDA's vectors and clusters, and the kernel that rounds them.
#include <cooperative_groups.h>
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

struct cuda_vectors {
  __half2 greatest;
  __nv_bfloat162 least;
  exact<float> cells[4];
};

__global__ void update_cuda_vectors(cuda_vectors* all) {
  const auto t = static_cast<float>(threadIdx.x);
  atomic_max(&all->greatest, __floats2half2_rn(t, 3 - t));
  atomic_min(&all->least, __floats2bfloat162_rn(t - 3, -t));
  atomic_add(all->cells, make_float4(1, t, -2, 0.5F));
  atomic_add(all->cells + 2, __floats2half2_rn(1, 1));
}

TEST_F(OnGpu, CudasOwnVectorsAreTakenPartByPart) {
  const on_gpu variables{std::vector<cuda_vectors>(1)};
  update_cuda_vectors<<<1, threads>>>(variables.data());
  const cuda_vectors all = variables.read()[0];
  EXPECT_EQ((std::vector{__low2float(all.greatest), __high2float(all.greatest), __low2float(all.least),
                         __high2float(all.least)}),
            (std::vector<float>{127, 3, -3, -127}));
  EXPECT_EQ(
      (std::vector{all.cells[0].value(), all.cells[1].value(), all.cells[2].value(), all.cells[3].value()}),
      (std::vector<float>{128, 127 * 64, -128, 192}));
}

// Both blocks of a cluster add to a cell in the first one's shared memory.
__global__ void add_in_cluster([[maybe_unused]] float* total) {
#if __CUDA_ARCH__ >= 900
  __shared__ exact<float> cell;
  if (threadIdx.x == 0) cell = {};
  const auto cluster = cooperative_groups::this_cluster();
  cluster.sync();
  atomic_add(cluster.map_shared_rank(&cell, 0), blockIdx.x + 1);
  cluster.sync();
  if (cluster.thread_rank() == 0) *total = cell.value();
#endif
}

TEST_F(OnGpu, ACellMayLieInAnotherBlocksSharedMemory) {
  cudaFuncAttributes kernel{};
  ASSERT_EQ(cudaFuncGetAttributes(&kernel, add_in_cluster), cudaSuccess);
  if (kernel.ptxVersion < 90) GTEST_SKIP() << "needs a build for sm_90";
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {2, 1, 1};
  const cudaLaunchConfig_t launch{2, threads, 0, nullptr, &cluster, 1};
  const on_gpu total{std::vector<float>(1)};
  ASSERT_EQ(cudaLaunchKernelEx(&launch, add_in_cluster, total.data()), cudaSuccess);
  EXPECT_EQ(total.read()[0], 3 * threads);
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

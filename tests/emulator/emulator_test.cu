// The emulator exposes the mistakes that it is there for. A failed kernel ends the use of the GPU, so each
// test of one has a process of its own.
#include <gtest/gtest.h>

#include <set>

#include "samebits/detail/intrinsics.hpp"

namespace {

int* new_ints(int count) {
  int* memory = nullptr;
  EXPECT_EQ(cudaMalloc(&memory, count * sizeof(int)), cudaSuccess);
  return memory;
}

int read(const int* memory) {
  int value = 0;
  EXPECT_EQ(cudaMemcpy(&value, memory, sizeof(int), cudaMemcpyDeviceToHost), cudaSuccess);
  return value;
}

// Launches it, frees its one int, and exits with the error.
[[noreturn]] void run_and_exit(void (*kernel)(int*)) {
  int* const memory = new_ints(1);
  kernel<<<1, 64>>>(memory);
  std::exit(cudaFree(memory) == cudaErrorLaunchFailure ? 1 : 0);
}

__global__ void wait_apart(int* /*unused*/) {
  if (threadIdx.x == 0) __syncthreads();
  __syncthreads();
}

__global__ void shuffle_with_a_lane_that_waits(int* /*unused*/) {
  if (threadIdx.x != 5) __shfl_sync(~0U, 0, 0);
  __syncthreads();
}

__global__ void poll_for_ever(int* word) {
  while (atomicAdd(word, 0) != 7) {
  }
}

__global__ void write_past_the_end(int* word) { word[1] = 0; }

TEST(EmulatorDeathTest, ADeadlockIsAnErrorThatNamesTheLine) {
  const auto fails = testing::ExitedWithCode(1);
  EXPECT_EXIT(run_and_exit(wait_apart), fails, "deadlock: .* another barrier, at .*emulator_test.cu:[0-9]+");
  EXPECT_EXIT(run_and_exit(shuffle_with_a_lane_that_waits), fails,
              "deadlock: .* 31 threads wait at .*emulator_test.cu");
  EXPECT_EXIT(run_and_exit(poll_for_ever), fails, "deadlock: .* 64 threads poll memory");
}

TEST(EmulatorDeathTest, AWritePastAnArrayIsAnError) {
  EXPECT_EXIT(run_and_exit(write_past_the_end), testing::ExitedWithCode(1),
              "just outside an allocation|AddressSanitizer");
}

__global__ void copy_shared(int* own_and_dynamic) {
  __shared__ int own;
  own_and_dynamic[0] = std::exchange(own, 0);
  own_and_dynamic[1] = std::exchange(*samebits::detail::dynamic_shared_memory(), 0);
}

TEST(Emulator, FreshMemoryIsPoisonedForEachBlock) {
  constexpr int poisoned = static_cast<int>(0xfbfbfbfb);
  int* const memory = new_ints(3);
  copy_shared<<<2, 1, sizeof(int)>>>(memory);
  for (int at = 0; at < 3; ++at) EXPECT_EQ(read(memory + at), poisoned) << at;
  cudaFree(memory);
}

__global__ void sign(int* last) { *last = 100 * blockIdx.x + threadIdx.x; }

TEST(Emulator, BlocksAndThreadsRunInBothOrders) {
  int* const last = new_ints(1);
  std::set<int> seen;
  for (int turn = 0; turn < 40; ++turn) {
    sign<<<2, 64>>>(last);
    seen.insert(read(last));
  }
  EXPECT_EQ(seen, (std::set{0, 63, 100, 163}));
  cudaFree(last);
}

// The batch runs on a T4.
TEST(Emulator, ALaunchMustFitTheCard) {
  cudaLaunchAttribute attribute{.id = cudaLaunchAttributeCooperative, .val = {.cooperative = 1}};
  const auto launch = [&](cudaLaunchConfig_t config) { return cudaLaunchKernelEx(&config, sign, nullptr); };
  EXPECT_EQ(launch({1, 1025}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch({1, 32, (48 << 10) + 1}), cudaErrorInvalidValue);
  EXPECT_EQ(launch({41, 1024, 0, nullptr, &attribute, 1}), cudaErrorCooperativeLaunchTooLarge);
  attribute = {.id = cudaLaunchAttributeClusterDimension, .val = {.clusterDim = {2, 1, 1}}};
  EXPECT_EQ(launch({2, 32, 0, nullptr, &attribute, 1}), cudaErrorNotSupported);
  EXPECT_EQ(cudaFuncSetAttribute(reinterpret_cast<const void*>(sign),
                                 cudaFuncAttributeMaxDynamicSharedMemorySize, (64 << 10) + 1),
            cudaErrorInvalidValue);
}

}  // namespace

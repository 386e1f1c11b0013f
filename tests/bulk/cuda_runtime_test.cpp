// The library shares CUDA's state on each thread with its caller.
#include <thread>

#include "bulk/backend.hpp"
#include "bulk/cuda_stream.hpp"
#include "cuda/runtime/driver.hpp"

namespace samebits::test {
namespace {

using CudaRuntime = BackendTest;

TEST_P(CudaRuntime, AnErrorThatTheCallerHandledFailsNoCall) {
  // Keys this many and this far apart are sorted.
  std::vector<std::int64_t> keys(100'000);
  for (std::size_t at = 0; at < keys.size(); ++at) keys[at] = static_cast<std::int64_t>(at) << 30;
  const buffer placed = buffer::from_host(where, keys);
  void* memory = nullptr;
  ASSERT_EQ(cudaMalloc(&memory, std::size_t{1} << 60), cudaErrorMemoryAllocation);
  EXPECT_EQ(group_by(where, placed).keys.to_vector<std::int64_t>(), keys);
}

TEST_P(CudaRuntime, AThreadWithoutAContextIsLeftWithoutOne) {
  std::jthread([&] {
    EXPECT_EQ(reduced(reduction::sum, put(f32, std::vector<long double>(100'000, 1))),
              array_of(f32, {100'000}));
    CUdevice current = 0;
    EXPECT_EQ(detail::cuda::driver().device_of_current_context(&current), CUDA_ERROR_INVALID_CONTEXT);
  }).join();
}

INSTANTIATE_TEST_SUITE_P(, CudaRuntime, testing::Values(backend{true}), testing::PrintToStringParamName());

}  // namespace
}  // namespace samebits::test

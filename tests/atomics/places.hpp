// Runs one suite on host threads and in each of a GPU's memories.
#pragma once

#include <gtest/gtest.h>

#include <string>

#include "trials.hpp"

#if SAMEBITS_TEST_CUDA
#include <cuda_runtime_api.h>
#endif

namespace samebits::test {

inline bool gpu_is_present() {
  int devices = 0;
#if SAMEBITS_TEST_CUDA
  if (cudaGetDeviceCount(&devices) != cudaSuccess) return false;
#endif
  return devices != 0;
}

class InEachPlace : public testing::TestWithParam<place> {
 protected:
  void SetUp() override {
    if (!on_host() && !gpu_is_present()) GTEST_SKIP() << "no GPU";
  }
  static bool on_host() { return GetParam() == place::host; }
};

inline std::string place_name(const testing::TestParamInfo<place>& info) {
  const char* const names[] = {"Host", "Global", "Shared", "BlockBins"};
  return names[static_cast<int>(info.param)];
}

}  // namespace samebits::test

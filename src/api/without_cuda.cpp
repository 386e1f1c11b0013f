// Takes the place of cuda_engine.cpp in a build without CUDA.
#include "api/engine.hpp"

namespace samebits {

int cuda_device_count() { return 0; }
bool built_with_cuda() { return false; }

std::shared_ptr<detail::engine> detail::make_cuda_engine(CUstream_st* /*stream*/, int /*device*/) {
  throw device_error("this samebits was built without CUDA; build it again with nvcc on the PATH");
}

bool detail::is_device_memory(const void* /*address*/) { return false; }

}  // namespace samebits

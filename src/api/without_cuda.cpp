// Takes the place of cuda_engine.cpp in a build without CUDA.
#include "api/engine.hpp"
#include "api/front_end.hpp"
#include "api/memory_place.hpp"

namespace samebits {

int cuda_device_count() { return 0; }
bool built_with_cuda() { return false; }

std::shared_ptr<detail::engine> detail::make_cuda_engine(CUstream_st* /*stream*/, int /*device*/) {
  throw device_error("this samebits was built without CUDA; build it again with nvcc on the PATH");
}

int detail::current_cuda_device() { return context::cuda().device(); }
detail::memory_place detail::place_of_memory(const void* /*address*/) { return {}; }
void detail::set_memory_reclaimer(void (* /*reclaim*/)()) {}
void detail::retire_shared_memory(int /*device*/, buffer /*memory*/) {}

}  // namespace samebits

#include "driver/context.hpp"

#include "driver/kernel.hpp"
#include "driver/settings.hpp"
#include "ptx/device_code.hpp"

namespace samebits::driver {
namespace {

// The first driver that tells which library a kernel is from.
constexpr int least_driver_version = 12050;

// A context's handle may be used again, but its number never is.
struct context_registry {
  std::mutex lock;
  std::map<unsigned long long, context*> by_number;
};

context_registry& contexts() {
  static auto* const all = new context_registry;
  return *all;
}

int driver_version() {
  static const int version = [] {
    int found = 0;
    SAMEBITS_REAL(cuDriverGetVersion)(&found);
    return found;
  }();
  return version;
}

// CUDA 12.5 reads PTX 8.5, and 13.0 reads 9.0. CUDA 12.6 brought no new version.
int newest_ptx_version() {
  const int major = driver_version() / 1000;
  const int minor = driver_version() % 1000 / 10;
  return (major - 4) * 10 + minor - (major == 12 && minor > 5 ? 1 : 0);
}

}  // namespace

context::context(CUcontext handle) : handle_(handle) {
  const working_in here(handle);
  SAMEBITS_REAL(cuCtxGetDevice)(&device_);
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    SAMEBITS_REAL(cuDeviceGetAttribute)(&value, which, device_);
    return value;
  };
  gpu_ = {10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
              attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          newest_ptx_version()};
  multiprocessors_ = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
}

context* context::of(CUcontext handle) {
  unsigned long long number = 0;
  if (handle == nullptr || driver_version() < least_driver_version ||
      SAMEBITS_REAL(cuCtxGetId)(handle, &number) != CUDA_SUCCESS)
    return nullptr;
  const std::lock_guard lock(contexts().lock);
  context*& found = contexts().by_number[number];
  if (found == nullptr) found = new context(handle);
  return found;
}

context* context::current() {
  CUcontext handle = nullptr;
  SAMEBITS_REAL(cuCtxGetCurrent)(&handle);
  return of(handle);
}

void context::forget_kernels_of(const void* module) {
  const std::lock_guard lock(contexts().lock);
  for (const auto& [number, one] : contexts().by_number) {
    const std::lock_guard kernels_lock(one->kernels_lock_);
    std::erase_if(one->kernels_, [&](const auto& entry) { return entry.second->is_from(module); });
  }
}

std::shared_ptr<kernel> context::kernel_for(CUfunction function) {
  {
    const std::shared_lock reading(kernels_lock_);
    if (const auto found = kernels_.find(function); found != kernels_.end()) return found->second;
  }
  const working_in here(handle_);
  auto examined = std::make_shared<kernel>(*this, function);
  const std::lock_guard writing(kernels_lock_);
  return kernels_.try_emplace(function, std::move(examined)).first->second;
}

workshop& context::shop() {
  if (shop_) return *shop_;
  CUmodule module = nullptr;
  CUstream stream = nullptr;
  CUfunction settle = nullptr;
  CUfunction collect = nullptr;
  const std::string_view text = ptx::kernels_ptx.substr(ptx::kernels_ptx.find(".version"));
  require(SAMEBITS_REAL(cuModuleLoadData)(
      &module, ptx::with_version(std::string(text), std::min(gpu_.ptx_version, 85)).c_str()));
  require(SAMEBITS_REAL(cuModuleGetFunction)(&settle, module, "samebits_settle"));
  require(SAMEBITS_REAL(cuModuleGetFunction)(&collect, module, "samebits_collect"));
  require(SAMEBITS_REAL(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
  return shop_.emplace(workshop{stream, settle, collect, shadows(device_, stream)});
}

bool context::give_back_memory(bool all, std::uint32_t planes) {
  const std::lock_guard held(lock);
  if (!shop_) return false;
  const working_in here(handle_);
  std::uint64_t needed = 0;
  for (const ptx::launch_outcomes* one : shop_->outcomes) needed = std::max(needed, planes_needed(*one));
  // A shadow a little too large is kept, so that launches of nearby sizes do not each allocate one.
  return shop_->pool.free_larger_than(all ? 0 : std::max(planes_with_margin(needed + needed / 16), planes),
                                      all);
}

bool count_unseen_launch(const char* reason) {
  static auto* const counts = new counters;
  static auto* const cells = new std::map<std::string, cell*>;
  const std::lock_guard lock(contexts().lock);
  cell*& counter = (*cells)[reason];
  if (counter == nullptr) {
    const meaning what{program_invocation_short_name, result::not_examined, "", reason};
    counter = counts->take_for(what);
    if (the_settings().is_strict) report_refusal(what);
  }
  count_in(counter);
  return !the_settings().is_strict;
}

}  // namespace samebits::driver

// All that this library keeps for one CUDA context.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <shared_mutex>
#include <unordered_map>

#include "driver/counters.hpp"
#include "driver/shadows.hpp"
#include "ptx/editor.hpp"

namespace samebits::driver {

class kernel;

// What a context needs once a rewritten kernel runs in it. Until then it takes no memory on the GPU.
struct workshop {
  CUstream stream;
  CUfunction settle;
  CUfunction collect;
  shadows pool;
  // Of every kernel that adds to a shadow.
  std::vector<const ptx::launch_outcomes*> outcomes;
};

class context {
 public:
  // Null if the handle is no context, or the driver is too old.
  static context* of(CUcontext handle);
  static context* current();
  // A module or a library is about to be unloaded, and its handles may be used again.
  static void forget_kernels_of(const void* module);

  CUcontext handle() const { return handle_; }
  ptx::gpu gpu() const { return gpu_; }
  int multiprocessors() const { return multiprocessors_; }

  // The function may also be a CUkernel. It is examined on first sight.
  std::shared_ptr<kernel> kernel_for(CUfunction function);

  // The caller of these holds `lock`. The first throws driver_error.
  workshop& shop();
  workshop* shop_if_open() { return shop_ ? &*shop_ : nullptr; }

  // Frees the shadows that have proved too large, or with `all`, every one that no graph holds. One that
  // the next launch needs for its `planes` is kept.
  bool give_back_memory(bool all, std::uint32_t planes = 0);

  counters counts;
  // Held from a rewritten launch's preparation until its settling has been submitted.
  std::recursive_mutex lock;
  // The streams on which a kernel that may spin has been launched.
  std::set<unsigned long long> waiting_streams;

 private:
  explicit context(CUcontext handle);

  CUcontext handle_;
  CUdevice device_ = 0;
  ptx::gpu gpu_;
  int multiprocessors_ = 0;
  std::shared_mutex kernels_lock_;
  std::unordered_map<CUfunction, std::shared_ptr<kernel>> kernels_;
  std::optional<workshop> shop_;
};

// Counts a launch that no context can account for. False if `--strict` refuses it.
bool count_unseen_launch(const char* reason);

}  // namespace samebits::driver

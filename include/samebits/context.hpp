// Where calls run: the CPU's threads, or a CUDA stream.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "samebits/allocator.hpp"

namespace samebits {
namespace detail {
class engine;
}

// A cheap handle: copies share one stream, one scratch limit, one allocator and one pending error.
class context {
 public:
  // Calls finish, or throw, before they return.
  static context cpu();

  // Calls are ordered on `stream`, a stream of `device` (by default the current device).
  static context cuda(CUstream_st* stream = nullptr, int device = -1);

  // Waits for the calls so far, then throws, and clears, the first error that their data caused.
  void wait() const;

  // The most temporary memory that one call may take. A call that cannot fit throws memory_error.
  void set_scratch_limit(std::size_t bytes) const;

  // Where calls take their temporary memory. Null, the default, means the library's own pool.
  void set_allocator(std::shared_ptr<scratch_allocator> allocator) const;

  bool is_cuda() const;
  // The CUDA device's number, or -1 for the CPU.
  int device() const;
  // The processor, in words: the GPU's model, or the CPU's instruction set.
  std::string description() const;

  detail::engine& _engine() const { return *engine_; }

 private:
  explicit context(std::shared_ptr<detail::engine> engine) : engine_(std::move(engine)) {}

  std::shared_ptr<detail::engine> engine_;
};

// 0 without a GPU, without a driver, or in a build without CUDA.
int cuda_device_count();
bool built_with_cuda();

// How many threads a CPU call may use. 0 restores the default: SAMEBITS_NUM_THREADS if it is set, and
// otherwise the cores that this process may run on, or fewer if its container's CPU limit says so.
void set_num_threads(int count);
int get_num_threads();

}  // namespace samebits

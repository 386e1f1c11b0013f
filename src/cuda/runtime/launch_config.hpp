// What CUDA must be told, and asked, before a kernel starts.
#pragma once

#include "cuda/runtime/runtime.hpp"

namespace samebits::detail::cuda {

enum class launch_kind : std::uint8_t {
  ordinary,
  // Where the GPU allows, it starts before the stream's previous kernel has ended.
  dependent,
  // The same, and all its blocks are one cluster.
  cluster,
  // All its blocks run at once.
  cooperative,
};

// Making one also grants the kernel the shared memory that it asks for.
class launch_config {
 public:
  launch_config(const queue& on, const void* kernel, const launch_shape& shape, launch_kind kind);
  launch_config(const launch_config&) = delete;
  launch_config& operator=(const launch_config&) = delete;

  const cudaLaunchConfig_t* get() const { return &config_; }

 private:
  cudaLaunchAttribute attributes_[2] = {};
  cudaLaunchConfig_t config_;
};

// The most blocks of a kernel that can run at once.
struct block_room {
  // As one cluster. 0 on a GPU without clusters.
  int cluster;
  // In a cooperative launch.
  int grid;
};

// The answer belongs to the stream's context, since a green context has only part of a GPU. The driver is
// asked once for each context, kernel and size of block.
block_room room_for(const queue& on, const void* kernel, const launch_shape& shape);

}  // namespace samebits::detail::cuda

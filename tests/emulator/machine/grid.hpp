// One launch of a kernel. Its blocks run one after another, but those of a cluster or of a cooperative launch
// take turns, so that they can wait for each other.
#pragma once

#include <deque>

#include "machine/block.hpp"
#include "machine/card.hpp"

namespace samebits::emulator {

struct launch_description {
  // Calls the kernel with its arguments.
  std::function<void()> body;
  dim3 grid_size;
  dim3 block_size;
  std::size_t shared_bytes = 0;
  unsigned cluster_size = 1;
  bool is_cooperative = false;
  // A programmatic dependent launch: it may start before the stream's previous kernel has ended.
  bool is_dependent = false;

  std::uint64_t blocks() const { return std::uint64_t{grid_size.x} * grid_size.y * grid_size.z; }
};

class grid {
 public:
  explicit grid(launch_description launch) : launch_(std::move(launch)) {}

  const launch_description& launch() const { return launch_; }

  // `dependent`, if not null, starts as early as it may. Throws kernel_failure.
  void run(grid* dependent);

  // The rest is for the running thread.
  static grid& running() { return *running_; }
  block& block_of_cluster(unsigned rank) { return residents_[rank]; }
  void wait_for_earlier_kernels();
  void let_dependent_start();

 private:
  void admit_blocks();
  void run_residents();
  void run_block(block& chosen);
  void start_early();
  block& resident_at(std::size_t turn);
  [[noreturn]] void report_deadlock();

  static inline grid* running_ = nullptr;

  launch_description launch_;
  const bool is_reverse_ = next_runs_in_reverse();
  // The blocks that are on the GPU at once, in the order of their numbers.
  std::deque<block> residents_;
  std::uint64_t admitted_ = 0;
  // The previous kernel has not ended.
  bool is_early_ = false;
  grid* dependent_ = nullptr;
  bool dependent_may_start_ = false;
};

}  // namespace samebits::emulator

// How many planes a launch gets. It cannot get more once it runs, and with too few it is not exact.
//
// A launch that is larger than any before it gets enough for the arrays that it might add to. Later ones get
// a little more than any has needed.
#pragma once

#include "driver/shadows.hpp"
#include "ptx/examine.hpp"

namespace samebits::driver {

struct launch_size {
  std::uint64_t threads = 0;
  // The shared memory of all the blocks that can run at once, each rounded up to whole pages.
  std::uint64_t shared_bytes = 0;
  // The arguments that are not pointers, four bytes at a time. Lengths are among them.
  std::vector<std::uint32_t> numbers;
};

// For a kernel that has needed this many planes.
std::uint32_t planes_with_margin(std::uint64_t needed);

class sizing {
 public:
  // `needed` is launch_outcomes::planes_needed.
  std::uint32_t planes_for(const ptx::examined_kernel& kernel, std::span<const ptx::pointer> pointers,
                           const launch_size& size, std::uint64_t needed);

 private:
  // The largest that each sign of a launch's size has been, with some slack.
  std::vector<std::uint64_t> largest_;
};

std::vector<address_range> target_ranges(const ptx::memory_use& use, std::span<const ptx::pointer> pointers);

}  // namespace samebits::driver

// A rewritten kernel as the driver has compiled it.
#pragma once

#include <array>

#include "driver/context.hpp"
#include "ptx/examine.hpp"

namespace samebits::driver {

struct launch_shape {
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  unsigned shared_bytes = 0;
  bool is_cooperative = false;

  bool operator==(const launch_shape&) const = default;
  std::uint64_t blocks() const { return std::uint64_t{grid[0]} * grid[1] * grid[2]; }
  std::uint64_t block_threads() const { return std::uint64_t{block[0]} * block[1] * block[2]; }
};

struct compiled_copy {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  // The array `samebits_counts`, under `check`.
  CUdeviceptr counts = 0;
};

int attribute_of(CUfunction function, CUfunction_attribute which);

// The caller holds the context's lock, and has made it current. Whatever fails throws an exception that says
// why.
class copies {
 public:
  copies(context& owner, CUfunction original, const ptx::examined_kernel& examined);

  // Of the variables that the copy borrows.
  const std::vector<ptx::pointer>& variables() const { return variables_; }

  // The copy's dynamic shared memory, where the original has this much.
  unsigned shared_bytes(unsigned original) const;
  // The shared memory of all the blocks that can run at once.
  std::uint64_t resident_shared_bytes() const { return resident_shared_bytes_; }

  // A copy that can be launched in this shape, or null. A copy takes more registers than its original. If it
  // is then too large, it is compiled again within the original's.
  const compiled_copy* fitting(const launch_shape& shape);

 private:
  compiled_copy compile(int extra_registers);
  bool fits(const compiled_copy& copy, const launch_shape& shape);

  context& owner_;
  CUfunction original_;
  const ptx::examined_kernel& examined_;
  std::vector<ptx::pointer> variables_;
  compiled_copy roomy_;
  compiled_copy tight_;
  launch_shape last_shape_;
  const compiled_copy* last_fit_ = nullptr;
  std::uint64_t resident_shared_bytes_ = 0;
};

}  // namespace samebits::driver

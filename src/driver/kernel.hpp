// One of the program's kernels in one context: what was found in it, and how each of its launches is to go.
#pragma once

#include "driver/copies.hpp"
#include "driver/sizing.hpp"

namespace samebits::driver {

struct launch : launch_shape {
  // Or a CUkernel.
  CUfunction function = nullptr;
  // As for cuLaunchKernel.
  void** arguments = nullptr;
  void** extra = nullptr;
};

// The kernel that runs after a rewritten one: samebits_settle, or under `check` samebits_collect.
struct follower {
  CUfunction function = nullptr;
  unsigned blocks = 1;
  unsigned threads = ptx::settle_block_threads;
  CUdeviceptr source = 0;
  CUdeviceptr cells = 0;
  std::uint32_t number = 0;
  std::uint32_t is_strict = 0;

  std::array<void*, 4> arguments() { return {&source, &cells, &number, &is_strict}; }
};

struct launch_plan {
  // Where a launch that succeeds is counted.
  cell* counter = nullptr;
  bool is_refused = false;

  // Null if the kernel runs as it was.
  CUfunction copy = nullptr;
  unsigned shared_bytes = 0;
  // The program's arguments. For `run`, `use` adds the shadow's, and the plan must not move after that.
  std::vector<void*> arguments;
  follower after;

  // 0 under `check`.
  std::uint32_t planes = 0;
  shadow_use use_of_shadow;
  std::uint32_t slot_mask = 0;
  std::uint32_t guards_are_on = 0;

  void use(const shadow& taken);
};

std::uint64_t planes_needed(const ptx::launch_outcomes& outcomes);

class kernel {
 public:
  kernel(context& owner, CUfunction handle);

  bool is_from(const void* module) const { return module == module_ || module == library_; }
  bool has_copy() const { return !examined_.copy.empty(); }
  bool may_wait() const { return examined_.may_wait; }
  const std::vector<ptx::parameter>& parameters() const { return examined_.parameters; }
  // Empty if the launch does not have them all.
  std::vector<void*> arguments_of(const launch& call) const;

  // If the kernel has a copy, the caller of these holds the context's lock, and has made it current.
  launch_plan plan(const launch& call, const shadow_use& use);
  // For a launch that runs as it was, though the kernel has a copy.
  launch_plan as_it_was(const std::string& reason, const std::string& line = {});
  // The follower of a rewritten launch, but for its shadow.
  follower settling();
  // For one that is rewritten and may still vary.
  void doubt(launch_plan& plan, const std::string& reason);

 private:
  struct verdict {
    cell* counter = nullptr;
    // Set if `--strict` refuses such a launch.
    std::optional<meaning> refusal;
    bool has_told = false;
  };

  void examine();
  void explain_varying(cell* counter);
  verdict& verdict_for(const std::string& reason, const std::string& line);
  launch_plan plan_for(verdict& found);
  std::vector<ptx::pointer> pointers_in(const std::vector<void*>& arguments) const;
  void plan_settling(launch_plan& plan, const launch& call, std::span<const ptx::pointer> pointers);
  void plan_collecting(launch_plan& plan, const compiled_copy& copy,
                       const std::optional<ptx::finding>& obstacle);

  context& owner_;
  CUfunction function_ = nullptr;
  CUmodule module_ = nullptr;
  CUlibrary library_ = nullptr;
  std::string name_;
  ptx::examined_kernel examined_;
  verdict usual_;

  std::optional<copies> copies_;
  // Why there can be none, once that is known.
  std::string failure_;
  std::map<std::string, verdict> other_verdicts_;
  ptx::launch_outcomes* outcomes_ = nullptr;
  sizing sizing_;
  // Under `check`, the totals of samebits_collect, for each thing that `run` would do about the float adds.
  std::map<std::string, CUdeviceptr> totals_;
};

}  // namespace samebits::driver

// Decides whether a kernel's float adds can be put off until it ends, or until a block's next barrier.
//
// That is wrong if anything can see or overwrite a target between an add and its settling. What the code
// alone cannot tell is left to the launch (aliasing.hpp), and what the launch cannot tell is left to guards.
#pragma once

#include "ptx/addresses.hpp"
#include "ptx/aliasing.hpp"

namespace samebits::ptx {

struct deferral {
  // Set if the kernel must always run as it was.
  std::optional<finding_at> obstacle;

  std::vector<const access*> adds;
  std::vector<const access*> global_guards;
  std::vector<const access*> shared_guards;
  // A bit for each format that may be added in shared memory.
  std::uint32_t shared_formats = 0;

  struct watched {
    const access* what;
    bool may_follow_add;
  };
  std::vector<watched> bystanders;

  // Whether a counter that it updates after its adds could tell another kernel that they are done.
  bool may_signal = false;
};

deferral plan_deferral(const program& code, const addresses& memory);

// Whether threads may spin on global memory. Its blocks may then need to run all at once.
bool may_wait(const program& code, const addresses& memory);

// Its pointers are numbers of origins.
place place_of(const access& one);

}  // namespace samebits::ptx

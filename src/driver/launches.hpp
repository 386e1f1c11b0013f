// A launch on a stream: the rewritten kernel, and then the kernel that settles its adds.
#pragma once

#include <span>

#include "driver/kernel.hpp"

namespace samebits::driver {

// What `--strict` makes a launch return.
inline constexpr CUresult refused = CUDA_ERROR_NOT_PERMITTED;

// The program's own call, for a kernel that runs as it was. It is a reference to a callable, and allocates
// nothing.
class original_call {
 public:
  template <class Call>
  original_call(const Call& call)
      : call_(&call), invoke_([](const void* one) { return (*static_cast<const Call*>(one))(); }) {}

  CUresult operator()() const { return invoke_(call_); }

 private:
  const void* call_;
  CUresult (*invoke_)(const void*);
};

// `stream` is never the per-thread default stream by its name 0.
CUresult launch_on_stream(const launch& call, CUstream stream, std::span<const CUlaunchAttribute> attributes,
                          original_call as_it_was);

shadow_use use_on(CUstream stream);

}  // namespace samebits::driver

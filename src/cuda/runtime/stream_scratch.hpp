// A little scratch that belongs to a stream, for a kernel that finds it zeroed and leaves it so. Such a job
// needs no allocation, and no launch to clear it. The stream's order keeps one job from meeting another.
#pragma once

#include "cuda/runtime/runtime.hpp"

namespace samebits::detail::cuda {

// Null if there is not so much, if too many streams have asked, or if the stream is being captured, since a
// graph may run on any stream.
std::byte* zeroed_scratch_of_stream(const queue& on, int64_t bytes);

}  // namespace samebits::detail::cuda

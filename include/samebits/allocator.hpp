// Scratch from your own memory pool, so that yours and the library's never compete.
#pragma once

#include <cstddef>

struct CUstream_st;

namespace samebits {

// Lends a context the temporary memory of its calls. It is used only on the thread that makes a call, and
// everything is given back before that call returns. On the CPU `device` is -1 and `stream` is null.
class scratch_allocator {
 public:
  virtual ~scratch_allocator() = default;

  // Aligned to 16 bytes, and usable by work that is queued on `stream` from now on. What it throws leaves the
  // call as any error does. Null leaves this request to the library's own pool.
  virtual void* allocate(std::size_t bytes, int device, CUstream_st* stream) = 0;

  // Work that is already queued on `stream` may still use the memory.
  virtual void deallocate(void* memory, std::size_t bytes, int device, CUstream_st* stream) noexcept = 0;
};

}  // namespace samebits

// Memory for kernels. It starts poisoned, and has a fence on either side that shows a stray write.
#pragma once

#include <sanitizer/asan_interface.h>

#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <new>

namespace samebits::emulator {

// As a float of any width it is huge and negative, and as an index or an address it is far out of range.
inline constexpr unsigned char poison = 0xfb;

class fenced_memory {
 public:
  explicit fenced_memory(std::size_t bytes)
      : whole_(static_cast<unsigned char*>(::operator new(bytes + 2 * fence_bytes, alignment))),
        bytes_(bytes) {
    std::memset(whole_, poison, bytes + 2 * fence_bytes);
    // AddressSanitizer then reports reads too, and names the line.
    for (const unsigned char* fence : {whole_, end()}) ASAN_POISON_MEMORY_REGION(fence, fence_bytes);
  }
  ~fenced_memory() { ::operator delete(whole_, alignment); }
  fenced_memory(const fenced_memory&) = delete;
  fenced_memory& operator=(const fenced_memory&) = delete;

  unsigned char* begin() const { return whole_ + fence_bytes; }
  unsigned char* end() const { return begin() + bytes_; }
  std::size_t size() const { return bytes_; }
  bool holds(const void* address) const { return begin() <= address && address < end(); }

  void fill_with_poison() const { std::memset(begin(), poison, bytes_); }

  __attribute__((no_sanitize_address)) bool fences_are_whole() const {
    unsigned char changed = 0;
    for (std::size_t at = 0; at < fence_bytes; ++at)
      changed |= (whole_[at] ^ poison) | (whole_[fence_bytes + bytes_ + at] ^ poison);
    return changed == 0;
  }

 private:
  // Also the alignment that cudaMalloc promises.
  static constexpr std::size_t fence_bytes = 256;
  static constexpr std::align_val_t alignment{fence_bytes};

  unsigned char* whole_;
  std::size_t bytes_;
};

}  // namespace samebits::emulator

// Host memory for scratch and results.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>

#include "samebits/allocator.hpp"
#include "samebits/detail/config.hpp"

namespace samebits::detail::cpu {

inline constexpr int cache_line = 64;

// Into the second-level cache, which leaves the first to the tables. The address need not lie in any array.
SAMEBITS_INLINE void prefetch(const void* base, std::int64_t offset) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(base) + offset), 0, 2);
}

// Huge pages are quicker to fill, but wasteful for memory that is seldom touched.
enum class usage : std::uint8_t { dense, sparse };

// While it lasts, this thread's memory comes from `lender`, or if that is null from the system.
class lending_scope {
 public:
  explicit lending_scope(scratch_allocator* lender);
  ~lending_scope();
  lending_scope(const lending_scope&) = delete;
  lending_scope& operator=(const lending_scope&) = delete;

 private:
  scratch_allocator* outer_;
};

struct free_bytes {
  // Set for memory that was lent.
  scratch_allocator* lender = nullptr;
  // Before it was aligned.
  void* start = nullptr;
  std::int64_t bytes = 0;

  void operator()(void* /*aligned*/) const {
    lender != nullptr ? lender->deallocate(start, bytes, -1, nullptr) : std::free(start);
  }
};

// Not cleared. It is aligned to a cache line. Throws memory_error.
std::unique_ptr<void, free_bytes> allocate_bytes(std::int64_t bytes, usage use);

template <class T>
using scratch = std::unique_ptr<T[], free_bytes>;

template <class T>
scratch<T> make_scratch(std::int64_t count, usage use = usage::dense) {
  if (count == 0) return nullptr;
  auto memory = allocate_bytes(count * std::int64_t{sizeof(T)}, use);
  return {static_cast<T*>(memory.release()), memory.get_deleter()};
}

}  // namespace samebits::detail::cpu

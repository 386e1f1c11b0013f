// Host memory for scratch and results.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>

#include "samebits/detail/config.hpp"

namespace samebits::detail::cpu {

inline constexpr int cache_line = 64;

// Into the second-level cache, which leaves the first to the tables. The address need not lie in any array.
SAMEBITS_INLINE void prefetch(const void* base, std::int64_t offset) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(base) + offset), 0, 2);
}

// Huge pages are quicker to fill, but wasteful for memory that is seldom touched.
enum class usage : std::uint8_t { dense, sparse };

// Not cleared. Dense memory is aligned to a cache line. Throws memory_error.
void* allocate_bytes(std::int64_t bytes, usage use);

struct free_bytes {
  void operator()(void* memory) const { std::free(memory); }
};

template <class T>
using scratch = std::unique_ptr<T[], free_bytes>;

template <class T>
scratch<T> make_scratch(std::int64_t count, usage use = usage::dense) {
  if (count == 0) return nullptr;
  return scratch<T>(static_cast<T*>(allocate_bytes(count * std::int64_t{sizeof(T)}, use)));
}

}  // namespace samebits::detail::cpu

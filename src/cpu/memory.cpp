#include "cpu/memory.hpp"

#include <sys/mman.h>

#include <string>

#include "samebits/detail/bits.hpp"
#include "samebits/error.hpp"

namespace samebits::detail::cpu {

void* allocate_bytes(int64_t bytes, usage use) {
  constexpr int64_t huge_page = 2 << 20;
  const bool huge = use == usage::dense && bytes >= 2 * huge_page;
  const int64_t alignment = huge ? huge_page : cache_line;
  const int64_t rounded = round_up(larger<int64_t>(bytes, 1), alignment);
  void* const memory = use == usage::dense ? std::aligned_alloc(alignment, rounded) : std::malloc(rounded);
  if (memory == nullptr)
    throw memory_error("out of host memory: " + std::to_string(bytes) + " bytes were needed");
#ifdef MADV_HUGEPAGE
  if (huge) madvise(memory, rounded, MADV_HUGEPAGE);
#endif
  return memory;
}

}  // namespace samebits::detail::cpu

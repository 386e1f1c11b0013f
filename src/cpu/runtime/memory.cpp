#include "cpu/runtime/memory.hpp"

#include <sys/mman.h>

#include <string>
#include <utility>

#include "samebits/detail/bits.hpp"
#include "samebits/error.hpp"

namespace samebits::detail::cpu {
namespace {

thread_local scratch_allocator* current_lender = nullptr;

void* next_cache_line(void* memory) {
  return static_cast<std::byte*>(memory) + (0 - reinterpret_cast<std::uintptr_t>(memory)) % cache_line;
}

}  // namespace

lending_scope::lending_scope(scratch_allocator* lender) : outer_(std::exchange(current_lender, lender)) {}
lending_scope::~lending_scope() { current_lender = outer_; }

std::unique_ptr<void, free_bytes> allocate_bytes(int64_t bytes, usage use) {
  const int64_t padded = bytes + cache_line;
  if (scratch_allocator* const lender = current_lender) {
    if (void* const lent = lender->allocate(padded, -1, nullptr))
      return {next_cache_line(lent), {lender, lent, padded}};
  }
  constexpr int64_t huge_page = 2 << 20;
  const bool huge = use == usage::dense && bytes >= 2 * huge_page;
  const int64_t alignment = huge ? huge_page : cache_line;
  const int64_t rounded = round_up(bytes, alignment);
  // For small pieces, aligned_alloc costs several times as much. But glibc keeps its tables for the next
  // call, where it would return malloc's to the system and fault them in again.
  constexpr int64_t least_table_bytes = 16 << 10;
  void* const memory = use == usage::dense && bytes >= least_table_bytes
                           ? std::aligned_alloc(alignment, rounded)
                           : std::malloc(rounded + cache_line);
  if (memory == nullptr)
    throw memory_error("out of host memory: " + std::to_string(bytes) + " bytes were needed");
#ifdef MADV_HUGEPAGE
  if (huge) madvise(memory, rounded, MADV_HUGEPAGE);
#endif
  return {next_cache_line(memory), {nullptr, memory}};
}

}  // namespace samebits::detail::cpu

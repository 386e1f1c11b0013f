#include "machine/fibre.hpp"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <cstring>
#include <new>

// The registers are those that a function must preserve on x86-64.
asm(R"(
  .pushsection .text
  .globl samebits_switch_stacks
  .hidden samebits_switch_stacks
  .type samebits_switch_stacks, @function
samebits_switch_stacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

namespace samebits::emulator {
namespace {

constexpr int saved_registers = 6;
constexpr std::size_t page_bytes = 4096;
// An odd number of pages, so that the stacks' tops do not all compete for the same places in the caches.
constexpr std::size_t stack_bytes = 33 * page_bytes;

// Each stack's lowest page is left inaccessible, so an overflow is a segmentation fault.
unsigned char* new_stack() {
  void* const stack = mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (stack == MAP_FAILED || mprotect(stack, page_bytes, PROT_NONE) != 0) throw std::bad_alloc();
  return static_cast<unsigned char*>(stack);
}

}  // namespace

void fibre::start(int stack_number, void (*entry)()) {
  static unsigned char* stacks[stack_count];
  if (stacks[stack_number] == nullptr) stacks[stack_number] = new_stack();
  // For the caches again, the tops lie at different places in their pages.
  stack_top_ = stacks[stack_number] + stack_bytes - 64 * (stack_number % 32);
  // From the top: a null return address for `entry`, `entry` as the switch's own, and the registers.
  void** const top = reinterpret_cast<void**>(stack_top_);
  stack_pointer = top - 2 - saved_registers;
  ASAN_UNPOISON_MEMORY_REGION(stack_pointer, stack_top_ - static_cast<unsigned char*>(stack_pointer));
  top[-1] = nullptr;
  top[-2] = reinterpret_cast<void*>(entry);
}

void fibre::set_aside(std::vector<unsigned char>& store) const {
  auto* const used = static_cast<unsigned char*>(stack_pointer);
  // AddressSanitizer's marks around these frames' variables would not fit the next fibre's.
  ASAN_UNPOISON_MEMORY_REGION(used, stack_top_ - used);
  store.insert(store.end(), used, stack_top_);
}

void fibre::bring_back(std::vector<unsigned char>& store) const {
  const std::size_t bytes = stack_top_ - static_cast<unsigned char*>(stack_pointer);
  ASAN_UNPOISON_MEMORY_REGION(stack_pointer, bytes);
  std::memcpy(stack_pointer, store.data() + store.size() - bytes, bytes);
  store.resize(store.size() - bytes);
}

}  // namespace samebits::emulator

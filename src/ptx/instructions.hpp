// What an instruction does, as far as the analyses need to know. Each answer depends on the instruction
// alone.
#pragma once

#include <optional>

#include "ptx/device/shadow.hpp"
#include "ptx/syntax.hpp"

namespace samebits::ptx {

// Whether the first operand receives a result.
bool has_result(const statement& one);

// Whether it matters even if nobody reads its result.
bool has_effect(const statement& one);

space space_of(const statement& one);
// The last type among the modifiers, and the length of its vector.
std::string_view type_of(const statement& one);
int lanes_of(const statement& one);

bool is_float_arithmetic(const statement& one);

struct float_add {
  format type;
  // Values of that format, at neighbouring addresses.
  int count;
};

// For `atom` and `red`. Adds in bulk are not among them.
std::optional<float_add> as_float_add(const statement& one);
bool is_bulk_float_add(const statement& one);

// One address that an instruction reads or writes.
struct memory_operand {
  // `none` if the address is hidden in a descriptor.
  int operand = none;
  space in = space::generic;
  // 0 if the bytes are not simply those at the address.
  std::uint32_t bytes = 0;
  bool reads = false;
  bool writes = false;
};

// Those that may be in global or shared memory.
std::vector<memory_operand> memory_operands(const statement& one);

bool is_atomic(const statement& one);
// Atomic, volatile or with a memory order: it is meant to meet other threads' accesses.
bool is_strong(const statement& one);
bool is_release(const statement& one);
// A load of memory that the program promises not to change during the launch.
bool is_read_only(const statement& one);

enum class synchronization : std::uint8_t {
  none,
  // __syncthreads and its kin.
  block_barrier,
  // Of a warp, a cluster, or some of a block's threads.
  other_barrier,
  block_fence,
  // One that other blocks, the host or the copy engines can observe.
  wide_fence,
};

synchronization synchronization_of(const statement& one);

// Whether it is a barrier that may share its number with __syncthreads, but not its threads.
bool may_share_block_barrier(const statement& one);

// The operand that names the function of a call.
int callee_operand(const statement& call);

}  // namespace samebits::ptx

// What a launch's arguments tell about a kernel's adds: whether they may be put off, and how far they reach.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ptx/causes.hpp"
#include "ptx/device/shadow.hpp"

namespace samebits::ptx {

// Where a launch finds a pointer: in its arguments, or else among the variables that the kernel borrows.
struct pointer_source {
  int parameter = -1;
  // Bytes into the parameter, or the variable's number.
  std::uint32_t offset = 0;
};

// The bytes at one of some pointers, plus `offset`, plus any multiple of `stride`.
struct place {
  std::vector<int> pointers;
  bool may_be_anywhere = false;
  std::uint64_t stride = 0;
  std::int64_t offset = 0;
  std::uint32_t bytes = 0;

  bool operator==(const place&) const = default;
};

struct target {
  place where;
  format type = format::f32;

  bool operator==(const target&) const = default;
};

// Any other access to global memory that would be wrong, or would mean something else, if it met a target.
struct bystander {
  place where;
  bool reads = false;
  bool may_follow_add = false;
  bool has_guard = false;
  std::string line;

  bool operator==(const bystander&) const = default;
};

struct memory_use {
  std::vector<pointer_source> sources;
  std::vector<target> targets;
  std::vector<bystander> bystanders;
};

struct pointer {
  std::uint64_t address = 0;
  // Of its allocation. Both are 0 for a value that points at none.
  std::uint64_t start = 0;
  std::uint64_t bytes = 0;

  bool operator==(const pointer&) const = default;
};

struct launch_verdict {
  // Set if the kernel must run as it was.
  std::optional<finding> obstacle;
  bool needs_guards = false;
};

enum class overlap : std::uint8_t { never, perhaps, from_the_start };

// For two places in one piece of memory, where the second's pointer is `distance` above the first's.
overlap overlap_of(const place& first, const place& second, std::int64_t distance);

// There is a pointer for each source.
launch_verdict judge(const memory_use& use, std::span<const pointer> pointers);

// The bytes from a pointer to the next one, or to the end of its allocation. That usually holds its array.
std::uint64_t likely_extent(std::span<const pointer> pointers, int which);

bool is_anywhere(const place& where, std::span<const pointer> pointers);

}  // namespace samebits::ptx

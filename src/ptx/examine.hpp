// The way into this folder: PTX goes in, and a rewritten kernel and findings come out.
#pragma once

#include "ptx/aliasing.hpp"
#include "ptx/editor.hpp"
#include "ptx/source_lines.hpp"

namespace samebits::ptx {

enum class purpose : std::uint8_t { run, check };

// Where a parameter lies in a launch's block of arguments.
struct parameter {
  std::uint32_t offset = 0;
  std::uint32_t bytes = 0;
};

struct examined_kernel {
  // Why nothing can be said about it, if that is so.
  std::string unexamined;
  // The atomics that depend on order, other than the float adds that the copy makes exact.
  std::vector<finding> varying;
  // The line of its first float add.
  std::string add_line;
  // Set if its float adds can never be put off.
  std::optional<finding> obstacle;

  // A module with the rewritten kernel. Empty if the kernel runs as it was.
  std::string copy;
  // Of the original. The copy claims no newer one than the driver reads.
  int ptx_version = 0;
  std::vector<parameter> parameters;
  std::vector<std::string> variables;
  memory_use memory;
  // A bit for each format that it adds in shared memory.
  std::uint32_t shared_formats = 0;
  // 0 if it adds in a loop.
  std::uint64_t most_adds_per_thread = 0;
  // See deferral.hpp.
  bool may_wait = false;
  bool may_signal = false;

  // For `check`: what each of the copy's counts stands for.
  std::vector<finding> counted;
};

// Throws syntax_error. The module must hold the kernel.
examined_kernel examine(const module& source, const function& kernel, purpose use, gpu device,
                        const line_finder& find_lines = nullptr);

}  // namespace samebits::ptx

#include "ptx/source_lines.hpp"

#include <array>

namespace samebits::ptx {
namespace {

// Parts of the paths of the CUDA toolkit's headers, and of the atomics that frameworks wrap around them.
constexpr std::array<std::string_view, 16> toolkit_paths{
    "-linux/include/",        "/cuda/include/",     "/include/cccl/", "/include/crt/",
    "/site-packages/nvidia/", "_atomic_functions",  "cuda_fp16.h",    "cuda_bf16.h",
    "/torch/include/",        "/triton/language/",  "/numba/cuda/",   "/warp/native/",
    "/cupy/_core/",           "/include/samebits/", "/usr/include/",  "__nv_nvrtc_builtin"};

bool is_users(const source_line& line) {
  return line.number != 0 && std::ranges::none_of(toolkit_paths, [&](std::string_view part) {
           return line.file.find(part) != std::string::npos;
         });
}

source_line line_of(const program& code, int step, const line_finder& find_lines) {
  std::vector<source_line> lines;
  for (int at = step; at != none; at = code.frame_of(at).calling_step) {
    const statement& one = *code[at].code;
    const std::vector<source_place>& places = code.frame_of(at).code->places;
    for (int place = one.place; place != none; place = places[place].caller) {
      lines.push_back({std::string(code.source().file_name(places[place].file)), places[place].line});
    }
    if (one.place == none && find_lines) std::ranges::move(find_lines(one.line), std::back_inserter(lines));
  }
  std::erase_if(lines, [](const source_line& line) { return line.file.empty(); });
  if (lines.empty()) return {};
  const auto own = std::ranges::find_if(lines, is_users);
  return own == lines.end() ? lines.back() : *own;
}

}  // namespace

std::string users_line(const program& code, int step, const line_finder& find_lines) {
  source_line found = line_of(code, step, find_lines);
  // Triton clears each result of a vector atomic on a line of its own, in one block of inline assembly. Newer
  // versions of LLVM count those lines as if they were the source's.
  const auto results = static_cast<int>(code[step].writes.size());
  if (is_atomic(*code[step].code) && results > 1 && step >= results &&
      code[step - results].code->opcode == "mov") {
    const source_line first = line_of(code, step - results, find_lines);
    if (first.file == found.file && first.number == found.number - results + 1) found = first;
  }
  return found.file.empty() ? "" : found.file + ':' + std::to_string(found.number);
}

}  // namespace samebits::ptx

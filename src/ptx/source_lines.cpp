#include "ptx/source_lines.hpp"

#include <array>

namespace samebits::ptx {
namespace {

// Parts of the paths of the CUDA toolkit's headers, and of the atomics that frameworks wrap around them.
constexpr std::array<std::string_view, 16> toolkit_paths{
    "-linux/include/",   "/cuda/include/",   "/include/cccl/",    "/include/crt/",       "/site-packages/nvidia/",
    "_atomic_functions", "cuda_fp16.h",      "cuda_bf16.h",       "/torch/include/",     "/triton/language/",
    "/numba/cuda/",      "/warp/native/",    "/cupy/_core/",      "/include/samebits/",  "/usr/include/",
    "__nv_nvrtc_builtin"};

bool is_users(const source_line& line) {
  return line.number != 0 && std::ranges::none_of(toolkit_paths, [&](std::string_view part) {
    return line.file.find(part) != std::string::npos;
  });
}

}  // namespace

std::string users_line(const program& code, int step, const line_finder& find_lines) {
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
  const source_line& chosen = own == lines.end() ? lines.back() : *own;
  return chosen.file + ':' + std::to_string(chosen.number);
}

}  // namespace samebits::ptx

#include "driver/image.hpp"

#include "driver/cache.hpp"
#include "driver/cubin.hpp"

namespace samebits::driver {
namespace {

// Less PTX than this is parsed in about the time that a cache entry takes to read.
constexpr std::size_t least_bytes_worth_caching = 1 << 16;

ptx::line_finder lines_in(const std::string& cubin_bytes, const std::string& kernel) {
  if (cubin_bytes.empty()) return nullptr;
  return [&, lines = std::optional<std::map<int, std::vector<ptx::source_line>>>()](int ptx_line) mutable {
    try {
      if (!lines) lines = cubin(cubin_bytes).source_lines(kernel);
    } catch (const malformed&) {
      // The kernel can be made exact without its lines.
      lines.emplace();
    }
    // An instruction that was merged into another has no row, but a neighbour from the same source has.
    auto found = lines->upper_bound(ptx_line);
    return found == lines->begin() ? std::vector<ptx::source_line>() : (--found)->second;
  };
}

}  // namespace

image::image(owner from, const void* start) : owner_(std::move(from)) {
  if (owner_.is == owner::kind::nvidia || owner_.is == owner::kind::samebits) return;
  if (is_wrapper(start)) {
    // The runtime unloads such a module before its file goes.
    wrapper_ = start;
  } else {
    copy_ = bytes_of_image(start);
  }
}

void image::read(const image_part& part, opened_part& opened) {
  opened.modules.clear();
  std::string bytes = part.unpacked();
  if (part.is_ptx) {
    bytes.resize(std::min(bytes.size(), bytes.find('\0')));
    opened.modules.emplace_back(std::move(bytes));
  } else {
    for (std::string& text : cubin(bytes).ptx_texts()) opened.modules.emplace_back(std::move(text));
    if (!opened.modules.empty()) opened.cubin_bytes = std::move(bytes);
  }
  opened.is_read = true;
}

std::optional<ptx::examined_kernel> image::examine(const loaded_kernel& kernel, ptx::purpose use,
                                                   ptx::gpu device, const std::string& cache_folder) {
  // Modules parse their functions on demand, and the pasted code is one module for all.
  static auto* const one_at_a_time = new std::mutex;
  const std::lock_guard lock(*one_at_a_time);
  if (!parts_) parts_ = parts_of(wrapper_ != nullptr ? bytes_of_image(wrapper_) : copy_);
  for (const image_part* part : sources_among(*parts_, kernel.ptx_architecture, kernel.binary_architecture)) {
    // Unpacking PyTorch's cubins would take seconds, and find nothing.
    if (!part->is_ptx && owner_.is == owner::kind::pytorch) continue;
    const auto [known, is_new] = opened_.try_emplace(part);
    opened_part& opened = known->second;
    if (is_new) opened.hash = std::hash<std::string_view>()(part->stored);
    const std::string key = ptx::joined(opened.hash, " ", part->stored.size(), " ", static_cast<int>(use),
                                        " ", device.architecture, " ", device.ptx_version, " ", kernel.name);
    if (auto cached = load_cached(cache_folder, key)) return cached;

    if (!opened.is_read) read(*part, opened);
    for (const ptx::module& source : opened.modules) {
      const ptx::function* const code = source.find_function(kernel.name);
      if (code == nullptr || !code->is_kernel || !code->has_body) continue;
      ptx::examined_kernel examined =
          ptx::examine(source, *code, use, device, lines_in(opened.cubin_bytes, kernel.name));
      if (!examined.copy.empty() || part->stored.size() >= least_bytes_worth_caching)
        store_cached(cache_folder, key, examined);
      return examined;
    }
  }
  return std::nullopt;
}

}  // namespace samebits::driver

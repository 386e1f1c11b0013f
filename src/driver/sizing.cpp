#include "driver/sizing.hpp"

namespace samebits::driver {
namespace {

// With the tables, these keep a shadow within 256 MiB plus 8 times the bytes that are added to.
constexpr std::uint64_t base_planes = (160 << 20) / ptx::plane_bytes;
constexpr double planes_per_byte = 7.5 / ptx::plane_bytes;
// For targets behind pointers that the kernel loads. Half of the free memory is the real limit.
constexpr std::uint64_t unknown_extent = std::uint64_t{1} << 30;

std::uint32_t within_limits(std::uint64_t planes) {
  return static_cast<std::uint32_t>(
      std::clamp<std::uint64_t>(planes, 2 * ptx::kept_planes, ptx::most_planes));
}

std::uint64_t all_planes_of(std::uint64_t bytes, ptx::format type) {
  return (bytes / (ptx::page_targets * ptx::size_of(type)) + 2) * ptx::digit_count(type);
}

}  // namespace

std::uint32_t planes_with_margin(std::uint64_t needed) {
  return within_limits(base_planes + needed + needed / 4);
}

std::uint32_t sizing::planes_for(const ptx::examined_kernel& kernel, std::span<const ptx::pointer> pointers,
                                 const launch_size& size, std::uint64_t needed) {
  std::uint64_t bytes = 0;
  std::uint64_t most_planes = 0;
  std::vector<std::pair<std::uint64_t, ptx::format>> seen;
  const auto add_array = [&](std::uint64_t start, std::uint64_t extent, ptx::format type) {
    if (extent == 0 || std::ranges::find(seen, std::pair(start, type)) != seen.end()) return;
    seen.emplace_back(start, type);
    // A word is twice as wide as a float32, and four times as wide as a half.
    bytes += ptx::size_of(type) == 2 ? 2 * extent : extent;
    most_planes += all_planes_of(extent, type);
  };
  for (const ptx::target& one : kernel.memory.targets) {
    if (ptx::is_anywhere(one.where, pointers)) add_array(0, unknown_extent, one.type);
    for (const int which : one.where.pointers)
      add_array(pointers[which].address, ptx::likely_extent(pointers, which), one.type);
  }
  // An add takes at most three planes.
  if (kernel.most_adds_per_thread != 0 && size.threads < ptx::most_planes) {
    most_planes = std::min(most_planes, 3 * kernel.most_adds_per_thread * size.threads);
  }
  for (int type = 0; type < ptx::format_count; ++type) {
    if ((kernel.shared_formats >> type & 1) != 0)
      add_array(1, size.shared_bytes, static_cast<ptx::format>(type));
  }

  std::vector<std::uint64_t> signs{size.threads, bytes};
  signs.insert(signs.end(), size.numbers.begin(), size.numbers.end());
  largest_.resize(signs.size());
  bool is_familiar = needed != 0;
  for (std::size_t at = 0; at < signs.size(); ++at) {
    if (signs[at] <= largest_[at]) continue;
    largest_[at] = signs[at] + signs[at] / 8;
    is_familiar = false;
  }
  const auto guess = static_cast<std::uint64_t>(
      is_familiar ? 0 : base_planes + planes_per_byte * static_cast<double>(bytes));
  // The extents are only likely, so what a launch has needed outranks them.
  const std::uint64_t limit = std::max(most_planes + ptx::kept_planes, needed + needed / 4);
  return within_limits(std::min(std::max<std::uint64_t>(guess, planes_with_margin(needed)), limit));
}

std::vector<address_range> target_ranges(const ptx::memory_use& use, std::span<const ptx::pointer> pointers) {
  std::vector<address_range> ranges;
  for (const ptx::target& one : use.targets) {
    if (ptx::is_anywhere(one.where, pointers)) return {{0, ~std::uint64_t{0}}};
    for (const int which : one.where.pointers) {
      const address_range range{pointers[which].address,
                                pointers[which].address + ptx::likely_extent(pointers, which)};
      if (range.end != range.first && std::ranges::find(ranges, range) == ranges.end())
        ranges.push_back(range);
    }
  }
  return ranges;
}

}  // namespace samebits::driver

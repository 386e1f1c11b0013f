#include "ptx/aliasing.hpp"

#include <algorithm>
#include <numeric>

namespace samebits::ptx {
namespace {

overlap worst_overlap(const place& added, const place& other, std::span<const pointer> pointers) {
  overlap worst =
      is_anywhere(added, pointers) || is_anywhere(other, pointers) ? overlap::perhaps : overlap::never;
  for (const int first : added.pointers) {
    for (const int second : other.pointers) {
      if (pointers[first].bytes == 0 || pointers[first].start != pointers[second].start) continue;
      const auto distance = static_cast<std::int64_t>(pointers[second].address - pointers[first].address);
      worst = std::max(worst, overlap_of(added, other, distance));
    }
  }
  return worst;
}

}  // namespace

overlap overlap_of(const place& first, const place& second, std::int64_t distance) {
  distance += second.offset - first.offset;
  const std::int64_t first_bytes = first.bytes;
  const std::int64_t second_bytes = second.bytes;
  if (distance < first_bytes && distance > -std::max<std::int64_t>(second_bytes, 1))
    return overlap::from_the_start;
  if (second_bytes == 0) return overlap::perhaps;
  const auto period = static_cast<std::int64_t>(std::gcd(first.stride, second.stride));
  if (period == 0) return overlap::never;
  const std::int64_t field = (distance % period + period) % period;
  return field >= first_bytes && field + second_bytes <= period ? overlap::never : overlap::perhaps;
}

// A null pointer is never used. A place whose pointers are unknown to the driver may be in the host's memory.
bool is_anywhere(const place& where, std::span<const pointer> pointers) {
  const auto any = [&](auto member) {
    return std::ranges::any_of(where.pointers, [&](int one) { return pointers[one].*member != 0; });
  };
  return where.may_be_anywhere || (!any(&pointer::bytes) && any(&pointer::address));
}

launch_verdict judge(const memory_use& use, std::span<const pointer> pointers) {
  launch_verdict verdict;
  for (const bystander& other : use.bystanders) {
    for (const target& added : use.targets) {
      const overlap meeting = worst_overlap(added.where, other.where, pointers);
      // A load that comes first would still be right. But a kernel that reads what its other threads have
      // added so far, as lock-free gradient descent does, would see none of it.
      if (meeting == overlap::from_the_start && (other.reads || other.may_follow_add)) {
        return {finding{cause::sees_target, other.line}};
      }
      if (meeting == overlap::never || !other.may_follow_add) continue;
      if (!other.has_guard) return {finding{cause::cannot_guard, other.line}};
      verdict.needs_guards = true;
    }
  }
  return verdict;
}

std::uint64_t likely_extent(std::span<const pointer> pointers, int which) {
  const pointer& own = pointers[which];
  std::uint64_t end = own.start + own.bytes;
  // A pointer just above is another field of the same array.
  for (const pointer& other : pointers) {
    if (other.address >= own.address + 256) end = std::min(end, other.address);
  }
  return own.bytes == 0 ? 0 : end - own.address;
}

}  // namespace samebits::ptx

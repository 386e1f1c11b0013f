// An index that is checked and grouped once, for the calls that use it again and again.
#pragma once

#include <memory>
#include <optional>

#include "samebits/array.hpp"
#include "samebits/context.hpp"

namespace samebits {
namespace detail {
struct key_groups;
}

// Python's Groups. It owns what it needs and never changes, so copies share it, and any thread and any stream
// of its device may use it. Making one waits for the context; calls that use it never wait on its account.
class grouping {
 public:
  // `index` is 1-D. By default the size is its largest element + 1. A bad index throws index_error.
  explicit grouping(const context& where, const array_view& index,
                    std::optional<std::int64_t> size = std::nullopt);

  // Group g has the slices from offsets[g] to offsets[g + 1] - 1. The offsets start at 0 and never decrease.
  static grouping from_offsets(const context& where, const array_view& offsets);

  // The number of groups, which is a call's number of bins, and of slices.
  std::int64_t size() const;
  std::int64_t length() const;
  // The CUDA device's number, or -1 for the CPU.
  int device() const { return device_; }
  // Its own copy of the index, as int32 or int64.
  array_view index() const;

  const detail::key_groups& _groups() const { return *groups_; }

 private:
  int device_;
  std::shared_ptr<const detail::key_groups> groups_;
};

}  // namespace samebits

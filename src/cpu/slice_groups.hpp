#pragma once

#include "core/job.hpp"
#include "cpu/runtime/memory.hpp"

namespace samebits::detail::cpu {

// The slices of each key, without those whose key is dropped. It raises the faults of the index and
// the gather.
class slice_groups {
 public:
  explicit slice_groups(const job& work);

  // Null without keys.
  const int64_t* order() const { return order_; }
  int64_t start(int64_t key) const { return starts_ != nullptr ? starts_[key] : key * length_; }

 private:
  int64_t length_;
  scratch<int64_t> memory_;
  const int64_t* starts_ = nullptr;
  const int64_t* order_ = nullptr;
};

}  // namespace samebits::detail::cpu

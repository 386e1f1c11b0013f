// A group's results on their way to the output, which they are written straight into if they can be.
#pragma once

#include "cpu/finish/bin_group.hpp"

namespace samebits::detail::cpu {

// The results of bins that took no element.
void store_empty(const result_array& out, int64_t first_bin, int64_t bins);

class group_results {
 public:
  group_results(const result_array& out, const bin_group& group);

  // Both are dense. There are old results only if the job accumulates.
  std::byte* data() const { return results_; }
  const std::byte* old() const { return old_; }

  // An empty bin gets what the job gives those. One in `open` keeps its old result, or gets any.
  void store(const bin_set& open = {});

 private:
  using buffer = std::array<std::byte, 8 * group_bins>;

  template <class Word>
  void store_as(const bin_set& open);

  alignas(64) buffer new_buffer_;
  alignas(64) buffer old_buffer_;
  const result_array& out_;
  const bin_group& group_;
  std::byte* results_ = nullptr;
  const std::byte* old_ = nullptr;
};

}  // namespace samebits::detail::cpu

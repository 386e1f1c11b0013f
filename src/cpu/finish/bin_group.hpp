// A few bins that are finished together, in vectors.
#pragma once

#include <bit>

#include "cpu/simd/enclosed_kernels.hpp"

namespace samebits::detail::cpu {

// Which of the job's bins they are: evenly spaced, or listed.
struct bin_places {
  int64_t first = 0;
  int64_t step = 1;
  const uint32_t* listed = nullptr;

  int64_t operator[](int64_t at) const { return listed != nullptr ? listed[at] : first + at * step; }
  bool are_dense() const { return listed == nullptr && step == 1; }
  bin_places from(int64_t at) const {
    return {first + at * step, step, listed != nullptr ? listed + at : nullptr};
  }
};

struct bin_group {
  bin_places places;
  int size;
  // All 1 for a job that does not count.
  bin_counts counts;
};

// Some of a group's bins.
class bin_set {
 public:
  void add(int at) { words_[at / 64] |= uint64_t{1} << at % 64; }
  bool has(int at) const { return (words_[at / 64] >> at % 64 & 1) != 0; }

  int count() const {
    int found = 0;
    for (const uint64_t word : words_) found += std::popcount(word);
    return found;
  }

  // Adds every bin of a group of this size.
  void fill(int size) {
    for (int at = 0; at < size; ++at) add(at);
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (int word = 0; word < group_bins / 64; ++word) {
      for (uint64_t left = words_[word]; left != 0; left &= left - 1)
        visit(64 * word + std::countr_zero(left));
    }
  }

 private:
  uint64_t words_[group_bins / 64] = {};
};

}  // namespace samebits::detail::cpu

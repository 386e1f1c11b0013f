// The results of bins that took no element.
#pragma once

#include <algorithm>
#include <cstring>

#include "core/finish/finish.hpp"

namespace samebits::detail::cpu {

inline void store_empty(const result_array& out, int64_t first_bin, int64_t bins) {
  if (out.empty.bits == 0) {
    std::memset(out.address(first_bin), 0, bins * size_of(out.type));
    return;
  }
  with_word_of_size(size_of(out.type), [&]<class Word>(Word) {
    std::fill_n(reinterpret_cast<Word*>(out.address(first_bin)), bins, static_cast<Word>(out.empty.bits));
  });
}

}  // namespace samebits::detail::cpu

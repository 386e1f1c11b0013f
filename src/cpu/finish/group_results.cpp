#include "cpu/finish/group_results.hpp"

#include <algorithm>
#include <cstring>

namespace samebits::detail::cpu {

void store_empty(const result_array& out, int64_t first_bin, int64_t bins) {
  if (out.empty.bits == 0) {
    std::memset(out.address(first_bin), 0, bins * size_of(out.type));
    return;
  }
  with_word_of_size(size_of(out.type), [&]<class Word>(Word) {
    std::fill_n(reinterpret_cast<Word*>(out.address(first_bin)), bins, static_cast<Word>(out.empty.bits));
  });
}

group_results::group_results(const result_array& out, const bin_group& group) : out_(out), group_(group) {
  results_ = new_buffer_.data();
  const bin_places places = group.places;
  if (places.are_dense()) {
    if (out.accumulate) {
      old_ = out.address(places.first);
    } else {
      results_ = out.address(places.first);
    }
  } else if (out.accumulate) {
    old_ = old_buffer_.data();
    with_word_of_size(size_of(out.type), [&]<class Word>(Word) {
      for (int at = 0; at < group.size; ++at)
        std::memcpy(&old_buffer_[at * sizeof(Word)], out.data + places[at] * sizeof(Word), sizeof(Word));
    });
  }
}

template <class Word>
void group_results::store_as(const bin_set& open) {
  constexpr int64_t bytes = sizeof(Word);
  std::byte* const results = results_;
  const std::byte* const old = old_;
  const int size = group_.size;
  if (const uint64_t* const counts = group_.counts.each) {
    const auto empty = static_cast<Word>(out_.empty.bits);
    for (int at = 0; at < size; ++at) {
      const Word if_empty = old != nullptr ? load_word<Word>(old + at * bytes) : empty;
      // Masks, since empty bins come at random.
      const auto is_empty = static_cast<Word>(0 - ((counts[at] - 1) >> 63));
      const auto result =
          static_cast<Word>((load_word<Word>(results + at * bytes) & ~is_empty) | (if_empty & is_empty));
      std::memcpy(results + at * bytes, &result, bytes);
    }
  }
  if (old != nullptr)
    open.for_each([&](int at) { std::memcpy(results + at * bytes, old + at * bytes, bytes); });

  if (results != new_buffer_.data()) return;
  const bin_places places = group_.places;
  std::byte* const out = out_.data;
  if (places.are_dense()) {
    std::memcpy(out + places.first * bytes, results, size * bytes);
  } else {
    for (int at = 0; at < size; ++at) std::memcpy(out + places[at] * bytes, results + at * bytes, bytes);
  }
}

void group_results::store(const bin_set& open) {
  with_word_of_size(size_of(out_.type), [&]<class Word>(Word) { store_as<Word>(open); });
}

}  // namespace samebits::detail::cpu

// The ways to number the distinct keys in ascending order. Each writes every element's rank, and takes its
// memory out of `room`.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "cpu/backend.hpp"
#include "cpu/loaders/element_box.hpp"
#include "cpu/runtime/memory.hpp"

namespace samebits::detail::cpu {

// A distinct key is held as a word, in its own type, and as a rank.
inline constexpr int64_t bytes_per_distinct_key = 24;

// The keys as unsigned words in the same order.
class key_words {
 public:
  key_words(const column& keys, int64_t length)
      : keys_(keys),
        length_(length),
        flip_(keys.type == dtype::uint64 ? 0 : top_bit<uint64_t>),
        threads_(thread_count(length / cpu_tuned.piece_elements)) {}

  int64_t length() const { return length_; }
  int threads() const { return threads_; }

  // Calls visit(worker, position of the first, words) for each batch.
  template <class Visit>
  void for_each_batch(int threads, const Visit& visit) const {
    for_each_span(threads, length_, cpu_tuned.piece_elements,
                  [&](int worker, int64_t first, int64_t end) { for_each_batch(worker, first, end, visit); });
  }

  template <class Visit>
  void for_each_batch(int worker, int64_t first, int64_t end, const Visit& visit) const {
    const uint64_t flip = flip_;
    alignas(cache_line) raw_buffer copy;
    alignas(cache_line) batch_buffer<uint64_t> words;
    for (; first < end; first += batch_elements) {
      const auto count = static_cast<int>(smaller<int64_t>(batch_elements, end - first));
      const void* const raw = fetch(keys_, {{0, first, 0}, {1, count, 1}}, copy);
      simd().widen_to_int64(raw, keys_.type, count, reinterpret_cast<int64_t*>(words.data()));
      for (uint64_t& word : std::span(words.data(), count)) word ^= flip;
      visit(worker, first, std::span<const uint64_t>(words.data(), count));
    }
  }

  std::shared_ptr<void> as_keys(std::span<const uint64_t> words) const {
    const int64_t bytes = size_of(keys_.type);
    std::shared_ptr<void> keys = allocate(std::ssize(words) * bytes);
    with_word_of_size(size_of(keys_.type), [&]<class Word>(Word) {
      std::ranges::transform(words, static_cast<Word*>(keys.get()),
                             [flip = flip_](uint64_t word) { return static_cast<Word>(word ^ flip); });
    });
    return keys;
  }

 private:
  const column& keys_;
  int64_t length_;
  uint64_t flip_;
  int threads_;
};

struct word_span {
  uint64_t least = UINT64_MAX;
  uint64_t greatest = 0;

  void join(word_span other) { *this = {smaller(least, other.least), larger(greatest, other.greatest)}; }
};

// In ascending order.
struct distinct_words {
  scratch<uint64_t> words;
  int64_t count = 0;
};

// Quickest while keys repeat often. If it may, it gives up on keys that do not.
template <class Rank>
std::optional<distinct_words> rank_by_hashing(const key_words& keys, bool may_give_up, Rank* ranks,
                                              int64_t room);

// For fewer than 2^31 keys.
distinct_words rank_by_sorting(const key_words& keys, int32_t* ranks);

// The most that sorting takes, with the distinct keys in their own type.
inline constexpr int64_t sorting_bytes_per_key = 48;

struct numbered_word {
  uint64_t word;
  int64_t number;
};

// By word. `spare` has room for as many.
void sort_words(std::span<numbered_word> words, numbered_word* spare);

}  // namespace samebits::detail::cpu

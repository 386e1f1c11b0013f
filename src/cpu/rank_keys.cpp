// Numbers the distinct keys in ascending order: through an array over their whole span if that is short, and
// otherwise by hashing.
#include <algorithm>
#include <atomic>
#include <span>
#include <utility>
#include <vector>

#include "core/scratch_limit.hpp"
#include "cpu/backend.hpp"
#include "cpu/loaders/element_box.hpp"
#include "cpu/runtime/memory.hpp"
#include "samebits/error.hpp"

namespace samebits::detail::cpu {
namespace {

constexpr int64_t keys_per_piece = 1 << 16;
// As a word, as a key, and as a rank.
constexpr int64_t bytes_per_distinct_key = 24;

// The keys as unsigned words in the same order.
class key_words {
 public:
  key_words(const column& keys, int64_t length)
      : keys_(keys),
        length_(length),
        flip_(keys.type == dtype::uint64 ? 0 : top_bit<uint64_t>),
        threads_(thread_count(length / keys_per_piece)) {}

  int64_t length() const { return length_; }
  int threads() const { return threads_; }

  // Calls visit(worker, position of the first, words) for each batch.
  template <class Visit>
  void for_each_batch(int threads, const Visit& visit) const {
    for_each_span(threads, length_, keys_per_piece, [&](int worker, int64_t first, int64_t end) {
      alignas(cache_line) raw_buffer copy;
      alignas(cache_line) batch_buffer<uint64_t> words;
      for (; first < end; first += batch_elements) {
        const auto count = static_cast<int>(smaller<int64_t>(batch_elements, end - first));
        lookahead unused;
        const void* const raw = fetch(keys_, {{0, first, 0}, {1, count, 1}}, copy, unused);
        simd().widen_to_int64(raw, keys_.type, count, reinterpret_cast<int64_t*>(words.data()));
        for (int at = 0; at < count; ++at) words[at] ^= flip_;
        visit(worker, first, std::span<const uint64_t>(words.data(), count));
      }
    });
  }

  std::shared_ptr<void> as_keys(const std::vector<uint64_t>& words) const {
    const int64_t bytes = size_of(keys_.type);
    std::shared_ptr<void> keys = allocate(std::ssize(words) * bytes);
    for (int64_t at = 0; at < std::ssize(words); ++at)
      store_bits(static_cast<std::byte*>(keys.get()) + at * bytes, keys_.type, words[at] ^ flip_);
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

word_span span_of(const key_words& keys) {
  std::vector<word_span> spans(keys.threads());
  keys.for_each_batch(keys.threads(), [&](int worker, int64_t /*first*/, std::span<const uint64_t> words) {
    word_span span;
    for (const uint64_t word : words) span.join({word, word});
    spans[worker].join(span);
  });
  for (const word_span& span : spans) spans[0].join(span);
  return spans[0];
}

// Both ways write the ranks, and return the distinct words in order.
template <class Rank>
std::vector<uint64_t> rank_within_span(const key_words& keys, word_span span, Rank* ranks, int64_t& room) {
  const uint64_t last = span.greatest - span.least;
  spend_scratch(room, static_cast<int64_t>((last + 1) * sizeof(Rank)));
  const scratch<Rank> numbers = make_scratch<Rank>(static_cast<int64_t>(last + 1));
  std::fill_n(numbers.get(), last + 1, 0);
  // Another thread may have changed a key since the span was found.
  const auto number_of = [&](uint64_t word) -> Rank& { return numbers[smaller(word - span.least, last)]; };
  keys.for_each_batch(keys.threads(),
                      [&](int /*worker*/, int64_t /*first*/, std::span<const uint64_t> words) {
                        for (const uint64_t word : words) {
                          const std::atomic_ref seen(number_of(word));
                          if (seen.load(std::memory_order_relaxed) == 0)
                            seen.store(1, std::memory_order_relaxed);
                        }
                      });
  const int64_t count = std::count(numbers.get(), numbers.get() + last + 1, 1);
  spend_scratch(room, count * bytes_per_distinct_key);
  std::vector<uint64_t> distinct;
  distinct.reserve(count);
  for (uint64_t at = 0; at <= last; ++at) {
    if (numbers[at] == 0) continue;
    numbers[at] = static_cast<Rank>(distinct.size());
    distinct.push_back(span.least + at);
  }
  keys.for_each_batch(keys.threads(), [&](int /*worker*/, int64_t first, std::span<const uint64_t> words) {
    for (const uint64_t word : words) ranks[first++] = number_of(word);
  });
  return distinct;
}

// Numbers words in the order in which they first appear.
class word_numbers {
 public:
  struct entry {
    uint64_t word = 0;
    int64_t number = -1;
  };

  // Keeps the slots at most half full.
  void reserve(int64_t more, int64_t& room) {
    if (2 * (count_ + more) <= std::ssize(slots_)) return;
    const uint64_t size = std::bit_ceil<uint64_t>(2 * (count_ + more));
    spend_scratch(room, static_cast<int64_t>(size * sizeof(entry)));
    const std::vector<entry> old = std::exchange(slots_, std::vector<entry>(size));
    room += static_cast<int64_t>(old.size() * sizeof(entry));
    for (const entry& known : old) {
      if (known.number >= 0) slot_for(known.word) = known;
    }
  }

  void expect(uint64_t word) const { __builtin_prefetch(&slots_[home_of(word)]); }

  int64_t number_of(uint64_t word) {
    entry& slot = slot_for(word);
    if (slot.number < 0) slot = {word, count_++};
    return slot.number;
  }

  std::vector<entry> sorted() && {
    std::erase_if(slots_, [](const entry& slot) { return slot.number < 0; });
    std::sort(slots_.begin(), slots_.end(), [](const entry& a, const entry& b) { return a.word < b.word; });
    return std::move(slots_);
  }

 private:
  uint64_t home_of(uint64_t word) const {
    constexpr uint64_t odd = 0x9e3779b97f4a7c15U;
    word = (word ^ word >> 32) * odd;
    word = (word ^ word >> 32) * odd;
    return (word ^ word >> 32) & (slots_.size() - 1);
  }

  entry& slot_for(uint64_t word) {
    uint64_t at = home_of(word);
    while (slots_[at].number >= 0 && slots_[at].word != word) at = (at + 1) & (slots_.size() - 1);
    return slots_[at];
  }

  std::vector<entry> slots_;
  int64_t count_ = 0;
};

template <class Rank>
std::vector<uint64_t> rank_by_hashing(const key_words& keys, Rank* ranks, int64_t& room) {
  word_numbers numbers;
  keys.for_each_batch(1, [&](int /*worker*/, int64_t first, std::span<const uint64_t> words) {
    numbers.reserve(std::ssize(words), room);
    for (const uint64_t word : words) numbers.expect(word);
    for (const uint64_t word : words) ranks[first++] = static_cast<Rank>(numbers.number_of(word));
  });
  const std::vector<word_numbers::entry> entries = std::move(numbers).sorted();
  spend_scratch(room, std::ssize(entries) * bytes_per_distinct_key);
  std::vector<uint64_t> distinct(entries.size());
  std::vector<Rank> rank_of_number(entries.size());
  for (int64_t rank = 0; rank < std::ssize(entries); ++rank) {
    distinct[rank] = entries[rank].word;
    rank_of_number[entries[rank].number] = static_cast<Rank>(rank);
  }
  for_each_span(keys.threads(), keys.length(), keys_per_piece,
                [&](int /*worker*/, int64_t first, int64_t end) {
                  for (; first < end; ++first) ranks[first] = rank_of_number[ranks[first]];
                });
  return distinct;
}

template <class Rank>
ranked_keys rank_as(const key_words& keys, int64_t room) {
  spend_scratch(room, keys.length() * int64_t{sizeof(Rank)});
  std::shared_ptr<void> memory = allocate(keys.length() * int64_t{sizeof(Rank)});
  auto* const ranks = static_cast<Rank*>(memory.get());
  const word_span span = span_of(keys);
  const std::vector<uint64_t> distinct = span.greatest - span.least < 2 * static_cast<uint64_t>(keys.length())
                                             ? rank_within_span(keys, span, ranks, room)
                                             : rank_by_hashing(keys, ranks, room);
  return {std::ssize(distinct), keys.as_keys(distinct), std::move(memory), dtype_of<Rank>};
}

}  // namespace

ranked_keys rank_keys(const column& keys, int64_t length, int64_t scratch_limit) try {
  const key_words words(keys, length);
  return length <= INT32_MAX ? rank_as<int32_t>(words, scratch_limit)
                             : rank_as<int64_t>(words, scratch_limit);
} catch (const std::bad_alloc&) {
  throw memory_error("out of host memory while numbering " + std::to_string(length) + " keys");
}

}  // namespace samebits::detail::cpu

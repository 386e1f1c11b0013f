// Numbers the distinct keys in ascending order: through an array over their whole span if that is short, and
// otherwise by hashing or sorting.
#include <algorithm>
#include <atomic>
#include <span>
#include <utility>
#include <vector>

#include "core/scratch_limit.hpp"
#include "cpu/ranking/ranking.hpp"
#include "samebits/error.hpp"

namespace samebits::detail::cpu {
namespace {

// The span of the keys, or nothing if it is `limit` or more wide. The first few keys mostly show that.
std::optional<word_span> span_below(uint64_t limit, const key_words& keys) {
  std::vector<word_span> spans(keys.threads());
  const auto see = [&](int worker, int64_t /*first*/, std::span<const uint64_t> words) {
    word_span span;
    for (const uint64_t word : words) span.join({word, word});
    spans[worker].join(span);
  };
  keys.for_each_batch(0, 0, smaller<int64_t>(keys.length(), 64), see);
  if (spans[0].greatest - spans[0].least >= limit) return {};
  keys.for_each_batch(keys.threads(), see);
  for (const word_span& span : spans) spans[0].join(span);
  return spans[0].greatest - spans[0].least < limit ? std::optional(spans[0]) : std::nullopt;
}

template <class Rank>
distinct_words rank_within_span(const key_words& keys, word_span span, Rank* ranks, int64_t& room) {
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
  distinct_words distinct{make_scratch<uint64_t>(count)};
  for (uint64_t at = 0; at <= last; ++at) {
    if (numbers[at] == 0) continue;
    numbers[at] = static_cast<Rank>(distinct.count);
    distinct.words[distinct.count++] = span.least + at;
  }
  keys.for_each_batch(keys.threads(), [&](int /*worker*/, int64_t first, std::span<const uint64_t> words) {
    for (const uint64_t word : words) ranks[first++] = number_of(word);
  });
  return distinct;
}

template <class Rank>
distinct_words rank_in_best_way(const key_words& keys, Rank* ranks, int64_t room) {
  if (const auto span = span_below(2 * keys.length(), keys))
    return rank_within_span(keys, *span, ranks, room);
  if constexpr (std::is_same_v<Rank, int32_t>) {
    std::optional<distinct_words> hashed =
        rank_by_hashing(keys, room / keys.length() >= sorting_bytes_per_key, ranks, room);
    return hashed ? std::move(*hashed) : rank_by_sorting(keys, ranks);
  } else {
    return rank_by_hashing(keys, false, ranks, room).value();
  }
}

template <class Rank>
ranked_keys rank_as(const key_words& keys, int64_t room) {
  spend_scratch(room, keys.length() * int64_t{sizeof(Rank)});
  std::shared_ptr<void> memory = allocate(keys.length() * int64_t{sizeof(Rank)});
  auto* const ranks = static_cast<Rank*>(memory.get());
  const distinct_words distinct = rank_in_best_way(keys, ranks, room);
  return {distinct.count, keys.as_keys({distinct.words.get(), static_cast<std::size_t>(distinct.count)}),
          std::move(memory), dtype_of<Rank>};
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

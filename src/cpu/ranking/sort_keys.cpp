// Ranks keys that seldom repeat. They are dealt into ranges that fit the cache, by their leading bits within
// their span, and each range is sorted in the same way.
#include <array>
#include <numeric>
#include <utility>
#include <vector>

#include "cpu/ranking/ranking.hpp"

namespace samebits::detail::cpu {
namespace {

// Piles of equal width that cover a span.
struct piles {
  uint64_t least;
  int shift;
  uint64_t last;

  piles(word_span span, int bits)
      : least(span.least),
        shift(larger(0, bit_width(span.greatest - span.least) - bits)),
        last((span.greatest - span.least) >> shift) {}

  uint64_t of(uint64_t word) const { return (word - least) >> shift; }
};

// Quick if no word is far from its place.
void insert_each(const numbered_word* from, std::size_t count, numbered_word* to) {
  for (std::size_t at = 0; at < count; ++at) {
    const numbered_word next = from[at];
    std::size_t place = at;
    for (; place > 0 && to[place - 1].word > next.word; --place) to[place] = to[place - 1];
    to[place] = next;
  }
}

}  // namespace

// Each level leaves piles of at most an eighth of its span, which bounds the depth.
void sort_words(std::span<numbered_word> words, numbered_word* spare) {
  if (words.size() <= cpu_tuned.most_inserted_keys)
    return insert_each(words.data(), words.size(), words.data());
  word_span span;
  for (const numbered_word& each : words) span.join({each.word, each.word});
  if (span.least == span.greatest) return;

  const int size_bits = bit_width(words.size());
  const piles pile(span, size_bits <= cpu_tuned.most_pile_bits + 1
                             ? smaller(size_bits + 1, cpu_tuned.most_pile_bits + 1)
                             : smaller(size_bits - cpu_tuned.most_pile_bits + 2, cpu_tuned.most_range_bits));
  std::vector<int64_t> ends(pile.last + 1);
  for (const numbered_word& each : words) ++ends[pile.of(each.word)];
  int64_t largest = 0;
  int64_t placed = 0;
  for (int64_t& end : ends) {
    largest = larger(largest, end);
    placed += std::exchange(end, placed);
  }
  for (const numbered_word& each : words) spare[ends[pile.of(each.word)]++] = each;
  if (std::cmp_greater(largest, cpu_tuned.most_inserted_keys)) {
    int64_t first = 0;
    for (const int64_t end : ends) {
      if (std::cmp_greater(end - first, cpu_tuned.most_inserted_keys))
        sort_words({spare + first, spare + end}, &words[first]);
      first = end;
    }
  }
  insert_each(spare, words.size(), words.data());
}

distinct_words rank_by_sorting(const key_words& keys, int32_t* ranks) {
  // The keys are read once, since another thread may change them.
  distinct_words distinct{make_scratch<uint64_t>(keys.length())};
  const std::span<uint64_t> copy(distinct.words.get(), keys.length());
  word_span span;
  keys.for_each_batch(1, [&](int /*worker*/, int64_t first, std::span<const uint64_t> words) {
    word_span own = span;
    for (const uint64_t word : words) own.join({word, word});
    span = own;
    std::ranges::copy(words, &copy[first]);
  });

  const piles range(
      span, std::clamp(bit_width(keys.length() / cpu_tuned.keys_per_range), 1, cpu_tuned.most_range_bits));
  std::vector<int64_t> starts(range.last + 2);
  for (const uint64_t word : copy) ++starts[range.of(word) + 1];
  const int64_t largest = std::ranges::max(starts);
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const scratch<numbered_word> dealt = make_scratch<numbered_word>(keys.length());
  std::vector<int64_t> next = starts;
  for (int64_t at = 0; at < keys.length(); ++at) {
    numbered_word* const place = &dealt[next[range.of(copy[at])]++];
    prefetch(place, cache_line);
    *place = {copy[at], at};
  }

  const auto threads = static_cast<int>(smaller<int64_t>(keys.threads(), keys.length() / largest));
  const scratch<numbered_word> spare = make_scratch<numbered_word>(threads * largest);
  for_each_piece(threads, std::ssize(starts) - 1, [&](int worker, int64_t number) {
    sort_words({dealt.get() + starts[number], dealt.get() + starts[number + 1]}, &spare[worker * largest]);
  });

  int64_t rank = -1;
  uint64_t last = ~dealt[0].word;
  constexpr int64_t ahead = 2 * cpu_tuned.elements_ahead;
  for (int64_t at = 0; at < keys.length(); ++at) {
    __builtin_prefetch(ranks + dealt[smaller(at + ahead, keys.length() - 1)].number, 1);
    rank += std::exchange(last, dealt[at].word) != dealt[at].word ? 1 : 0;
    copy[rank] = last;
    ranks[dealt[at].number] = static_cast<int32_t>(rank);
  }
  distinct.count = rank + 1;
  return distinct;
}

}  // namespace samebits::detail::cpu

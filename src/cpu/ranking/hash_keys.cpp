// Numbers the keys as they first appear, then sorts the distinct ones and renumbers.
#include <cstring>
#include <utility>

#include "core/scratch_limit.hpp"
#include "cpu/ranking/ranking.hpp"

namespace samebits::detail::cpu {
namespace {

class word_numbers {
 public:
  int64_t count() const { return count_; }

  void reserve(int64_t more, int64_t& room) {
    const int64_t wanted = larger(2 * (count_ + more), smaller(8 * count_, cpu_tuned.cached_hash_slots));
    if (wanted <= size_) return;
    const int64_t old_size = std::exchange(size_, static_cast<int64_t>(std::bit_ceil<uint64_t>(wanted)));
    spend_scratch(room, size_ * int64_t{sizeof(numbered_word)});
    const scratch<numbered_word> old = std::exchange(slots_, make_scratch<numbered_word>(size_));
    std::fill_n(slots_.get(), size_, numbered_word{0, unused});
    shift_ = 64 - bit_width(size_ - 1);
    room += old_size * int64_t{sizeof(numbered_word)};
    for (const numbered_word& known : in_use(old.get(), old_size))
      slot_for(known.word, home_of(known.word)) = known;
  }

  template <class Rank>
  void number(std::span<const uint64_t> words, Rank* numbers) {
    batch_buffer<uint64_t> homes;
    for (std::size_t at = 0; at < words.size(); ++at) homes[at] = home_of(words[at]);
    constexpr std::size_t ahead = cpu_tuned.elements_ahead;
    for (std::size_t at = 0; at < words.size(); ++at) {
      if (at + ahead < words.size()) __builtin_prefetch(&slots_[homes[at + ahead]]);
      numbered_word& slot = slot_for(words[at], homes[at]);
      if (slot.number == unused) slot = {words[at], count_++};
      numbers[at] = static_cast<Rank>(slot.number);
    }
  }

  // This ends the numbering. The slots were at most half full, so the sort has room in them.
  std::span<const numbered_word> sorted() {
    const std::span<numbered_word> known = in_use(slots_.get(), size_);
    sort_words(known, slots_.get() + count_);
    return known;
  }

 private:
  static constexpr int64_t unused = -1;

  // Moves them to the front.
  static std::span<numbered_word> in_use(numbered_word* slots, int64_t size) {
    std::size_t kept = 0;
    for (int64_t at = 0; at < size; ++at) {
      slots[kept] = slots[at];
      kept += slots[at].number != unused ? 1 : 0;
    }
    return {slots, kept};
  }

  // The top bits, so that growing keeps the slots' order.
  uint64_t home_of(uint64_t word) const {
    constexpr uint64_t odd = 0x9e3779b97f4a7c15U;
    word = (word ^ word >> 32) * odd;
    return (word ^ word >> 32) * odd >> shift_;
  }

  numbered_word& slot_for(uint64_t word, uint64_t at) const {
    while (slots_[at].word != word && slots_[at].number != unused) at = (at + 1) & (size_ - 1);
    return slots_[at];
  }

  scratch<numbered_word> slots_;
  int64_t size_ = 0;
  int64_t count_ = 0;
  int shift_ = 0;
};

}  // namespace

template <class Rank>
std::optional<distinct_words> rank_by_hashing(const key_words& keys, bool may_give_up, Rank* ranks,
                                              int64_t room) {
  word_numbers numbers;
  const int64_t stage = larger<int64_t>(keys.length() / cpu_tuned.hashing_trial_share, batch_elements);
  for (int64_t seen = 0; seen < keys.length(); seen += stage) {
    // Repeats grow with the square of the keys seen, so those in the trial foretell how often all will
    // repeat.
    const bool starts_distinct = seen == stage && (seen - numbers.count()) * cpu_tuned.hashing_trial_share <
                                                      seen * cpu_tuned.least_key_repeats / 2;
    const bool is_too_varied =
        numbers.count() > larger(keys.length() / cpu_tuned.least_key_repeats, cpu_tuned.cached_hash_slots) &&
        seen < keys.length() / 2;
    if (may_give_up && (starts_distinct || is_too_varied)) return {};
    keys.for_each_batch(0, seen, smaller(seen + stage, keys.length()),
                        [&](int /*worker*/, int64_t first, std::span<const uint64_t> words) {
                          numbers.reserve(std::ssize(words), room);
                          numbers.number(words, ranks + first);
                        });
  }
  spend_scratch(room, numbers.count() * bytes_per_distinct_key);
  distinct_words distinct{make_scratch<uint64_t>(numbers.count())};
  const scratch<Rank> rank_of_number = make_scratch<Rank>(numbers.count());
  for (const numbered_word& known : numbers.sorted()) {
    rank_of_number[known.number] = static_cast<Rank>(distinct.count);
    distinct.words[distinct.count++] = known.word;
  }
  for_each_span(keys.threads(), keys.length(), cpu_tuned.piece_elements,
                [&](int /*worker*/, int64_t first, int64_t end) {
                  for (; first < end; ++first) ranks[first] = rank_of_number[ranks[first]];
                });
  return distinct;
}

template std::optional<distinct_words> rank_by_hashing(const key_words&, bool, int32_t*, int64_t);
template std::optional<distinct_words> rank_by_hashing(const key_words&, bool, int64_t*, int64_t);

}  // namespace samebits::detail::cpu

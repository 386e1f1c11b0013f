// Updates of a table's entries.
#include "cpu/simd/terms-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace samebits::detail::cpu::HWY_NAMESPACE {

// Elements are taken in groups of this many, and a group with one key touches its entry once.
inline constexpr int group_elements = 32;

template <combine How>
HWY_INLINE uint64_t combined(uint64_t a, uint64_t b) {
  return How == combine::add || How == combine::count ? a + b : folded(static_cast<fold>(How), a, b);
}

template <combine How>
HWY_INLINE void merge_all(const uint64_t* from, int64_t count, uint64_t* HWY_RESTRICT to) {
  for (int64_t at = 0; at < count; ++at) to[at] = combined<How>(to[at], How == combine::count ? 1 : from[at]);
}

// An add to memory is quickest on x86 if its address is one register. This keeps the compiler from indexing.
HWY_INLINE uint64_t* in_register(uint64_t* entry) {
  asm("" : "+r"(entry));
  return entry;
}

template <combine How, int Digits>
HWY_INLINE void update_entry(uint64_t* entry, const uint64_t* terms, int64_t at) {
  if constexpr (Digits == 1) {
    entry = in_register(entry);
    *entry = combined<How>(*entry, How == combine::count ? 1 : terms[at]);
  } else {
    const hn::CappedTag<uint64_t, Digits> d;
    for (size_t digit = 0; digit < Digits; digit += hn::MaxLanes(d))
      hn::StoreU(hn::Add(hn::LoadU(d, entry + digit), hn::LoadU(d, terms + at * Digits + digit)), d,
                 entry + digit);
  }
}

template <combine How, int Digits>
HWY_INLINE void update_entry_with_group(uint64_t* entry, const uint64_t* terms) {
  if constexpr (How == combine::count) {
    *entry += group_elements;
  } else if constexpr (Digits == 1) {
    uint64_t total = *entry;
    for (int at = 0; at < group_elements; ++at) total = combined<How>(total, terms[at]);
    *entry = total;
  } else {
    const hn::CappedTag<uint64_t, Digits> d;
    for (size_t digit = 0; digit < Digits; digit += hn::MaxLanes(d)) {
      auto total = hn::LoadU(d, entry + digit);
#pragma GCC unroll 8
      for (int at = 0; at < group_elements; ++at)
        total = hn::Add(total, hn::LoadU(d, terms + at * Digits + digit));
      hn::StoreU(total, d, entry + digit);
    }
  }
}

template <class Entry>
HWY_INLINE bool has_one_key(const Entry* group) {
  const hn::CappedTag<Entry, 32 / sizeof(Entry)> d;
  const auto first = hn::Set(d, group[0]);
  auto differences = hn::Zero(d);
  for (size_t at = 0; at < group_elements; at += hn::MaxLanes(d))
    differences = hn::Or(differences, hn::Xor(first, hn::LoadU(d, group + at)));
  return hn::AllTrue(d, hn::Eq(differences, hn::Zero(d)));
}

// A group of the widest elements fills four cache lines.
HWY_INLINE void fetch_group(const lookahead& ahead, int64_t first) {
#pragma GCC unroll 3
  for (int stream = 0; stream < lookahead::most_streams; ++stream) {
    if (stream >= ahead.streams) return;
    const int64_t bytes = ahead.element_bytes[stream];
    for (int line = 0; line < 4; ++line)
      prefetch(ahead.next[stream], (first + line * group_elements / 4) * bytes);
  }
}

// terms_of(first, count) gives the terms of those elements, at most a group of them.
template <combine How, int Digits, class Entry, class Terms>
HWY_INLINE void update_scattered(const entry_update& update, const Entry* entries, const Terms& terms_of) {
  const int count = update.rows;
  uint64_t* const copies[] = {update.table, update.table + update.copy_stride,
                              update.table + 2 * update.copy_stride, update.table + 3 * update.copy_stride};
  int first = 0;
  for (; first + group_elements <= count; first += group_elements, entries += group_elements) {
    fetch_group(*update.ahead, first);
    const uint64_t* const terms = terms_of(first, group_elements);
    if (has_one_key(entries)) {
      update_entry_with_group<How, Digits>(copies[0] + size_t{entries[0]} * Digits, terms);
      continue;
    }
#pragma GCC unroll 32
    for (int64_t at = 0; at < group_elements; ++at)
      update_entry<How, Digits>(copies[at % 4] + size_t{entries[at]} * Digits, terms, at);
  }
  const uint64_t* const terms = terms_of(first, count - first);
#pragma GCC unroll 1
  for (int at = 0; at < count - first; ++at)
    update_entry<How, Digits>(copies[0] + size_t{entries[at]} * Digits, terms, at);
}

template <combine How>
HWY_NOINLINE void update_rows(int digits, const entry_update& update, const uint64_t* terms) {
  const int64_t row_words = int64_t{update.width} * digits;
  for (int64_t row = 0, fetched = 0; row < update.rows; ++row) {
    for (; fetched < (row + 1) * update.width; fetched += group_elements) fetch_group(*update.ahead, fetched);
    if (update.entries[row] == update.spare_entry) continue;
    merge_all<How>(How == combine::count ? nullptr : terms + row * row_words, row_words,
                   update.table + int64_t{update.entries[row]} * digits);
  }
}

template <combine How, int Digits>
HWY_NOINLINE void update_with_terms(const entry_update& update, const uint64_t* terms) {
  if (update.width > 1) return update_rows<How>(Digits, update, terms);
  update_scattered<How, Digits>(update, update.entries, [terms](int first, int /*count*/) {
    return How == combine::count ? nullptr : terms + first * Digits;
  });
}

// Splitting each group just before it is added keeps the terms in the first-level cache, and lets the
// arithmetic overlap the waits for memory.
template <int Digits, class Real>
HWY_NOINLINE int add_floats_as(const entry_update& update, const Real* values, sum_window window,
                               std::uint16_t* outliers) {
  splitter<Digits> split(window, outliers);
  HWY_ALIGN uint64_t terms[Digits * batch_elements];
  if (update.width > 1 || Digits == max_entry_digits) {
    split(values, 0, update.rows * update.width, terms);
    update_with_terms<combine::add, Digits>(update, terms);
  } else if constexpr (Digits < max_entry_digits) {
    update_scattered<combine::add, Digits>(update, update.entries,
                                           [&](int first, int count) SAMEBITS_SIMD_LAMBDA {
                                             split(values, first, count, terms);
                                             return terms;
                                           });
  }
  return split.outlier_count();
}

inline int add_floats(const entry_update& update, const void* values, dtype type, sum_window window,
                      std::uint16_t* outliers) {
  return with_reals(values, type, [&](const auto* typed) HWY_ATTR {
    if (window.digits == 1) return add_floats_as<1>(update, typed, window, outliers);
    if (window.digits == 2) return add_floats_as<2>(update, typed, window, outliers);
    return add_floats_as<max_entry_digits>(update, typed, window, outliers);
  });
}

inline void add_wide_integers(const entry_update& update, const uint64_t* values, bool is_unsigned) {
  HWY_ALIGN uint64_t terms[2 * batch_elements];
  split_integers(values, is_unsigned, update.rows * update.width, terms);
  update_with_terms<combine::add, 2>(update, terms);
}

template <class Key>
HWY_INLINE bool lies_between(const Key* group, Key low, Key high) {
  const hn::CappedTag<Key, group_elements> d;
  auto signs = hn::Zero(d);
  for (size_t at = 0; at < group_elements; at += hn::MaxLanes(d)) {
    const auto keys = hn::LoadU(d, group + at);
    signs = hn::Or(signs, hn::Or(hn::Sub(keys, hn::Set(d, low)), hn::Sub(hn::Set(d, high), keys)));
  }
  return hn::AllFalse(d, hn::TestBit(signs, hn::Set(d, top_bit<Key>)));
}

// Another thread may change a key after it was checked. The mask keeps even that one within the table, and
// costs less than a copy of the keys would.
template <class Key>
HWY_NOINLINE int64_t count_keys_of(const entry_update& update, const Key* keys, int64_t count, Key low) {
  const auto high = static_cast<Key>(low + update.spare_entry - 1);
  const uint32_t mask = sizeof(Key) == 1 ? UINT8_MAX : std::bit_ceil(update.spare_entry) - 1;
  if ((low & mask) != 0) return 0;
  uint64_t* const table = update.table;
  uint64_t* const copies[] = {table, table + update.copy_stride, table + 2 * update.copy_stride,
                              table + 3 * update.copy_stride};
  const Key* group = keys;
  for (; keys + count - group >= group_elements; group += group_elements) {
    fetch_after<group_elements * sizeof(Key)>(group);
    if (sizeof(Key) > 1 && !lies_between(group, low, high)) break;
    if (has_one_key(group)) {
      table[group[0] & mask] += group_elements;
      continue;
    }
#pragma GCC unroll 32
    for (int at = 0; at < group_elements; ++at)
      update_entry<combine::count, 1>(copies[at % 4] + (group[at] & mask), nullptr, 0);
  }
  return group - keys;
}

inline int64_t count_keys(const entry_update& update, const void* keys, dtype type, int64_t count,
                          int64_t first_key) {
  if (size_of(type) == 8)
    return count_keys_of<uint64_t>(update, static_cast<const uint64_t*>(keys), count, first_key);
  if (size_of(type) == 4)
    return count_keys_of<uint32_t>(update, static_cast<const uint32_t*>(keys), count, first_key);
  const bool has_every_byte = first_key == 0 && update.spare_entry > UINT8_MAX;
  return has_every_byte
             ? count_keys_of<std::uint8_t>(update, static_cast<const std::uint8_t*>(keys), count, 0)
             : 0;
}

template <class Visit>
HWY_INLINE void with_combine(combine how, const Visit& visit) {
  switch (how) {
    case combine::max:
      return visit.template operator()<combine::max>();
    case combine::bit_or:
      return visit.template operator()<combine::bit_or>();
    case combine::bit_xor:
      return visit.template operator()<combine::bit_xor>();
    case combine::add:
      return visit.template operator()<combine::add>();
    case combine::count:
      return visit.template operator()<combine::count>();
  }
}

inline void update_entries(const entry_update& update, combine how, const uint64_t* terms) {
  with_combine(how, [&]<combine How>() HWY_ATTR { update_with_terms<How, 1>(update, terms); });
}

inline void merge_words(combine how, const uint64_t* from, int64_t count, uint64_t* to) {
  with_combine(how, [&]<combine How>() HWY_ATTR { merge_all<How>(from, count, to); });
}

inline uint64_t magnitude_bits(const uint64_t* digits, int64_t count) {
  uint64_t any = 0;
  for (int64_t at = 0; at < count; ++at) any |= digits[at] ^ (0 - (digits[at] >> 63));
  return any;
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

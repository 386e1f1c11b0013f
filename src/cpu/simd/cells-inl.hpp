// Updates of a table's cells.
#if defined(SAMEBITS_SIMD_CELLS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SAMEBITS_SIMD_CELLS_INL
#undef SAMEBITS_SIMD_CELLS_INL
#else
#define SAMEBITS_SIMD_CELLS_INL
#endif

#include "cpu/simd/terms-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace samebits::detail::cpu::HWY_NAMESPACE {

// Elements are taken in groups of this many, and a group with one key touches its cell once.
inline constexpr int group_elements = 32;

template <combine How>
HWY_INLINE uint64_t combined(uint64_t a, uint64_t b) {
  return How >= combine::add ? a + b : folded(static_cast<fold>(How), a, b);
}

template <combine How>
HWY_INLINE void merge_all(const uint64_t* from, int64_t count, uint64_t* HWY_RESTRICT to) {
  for (int64_t at = 0; at < count; ++at) to[at] = combined<How>(to[at], How == combine::count ? 1 : from[at]);
}

// An add to memory is quickest on x86 if its address is one register. This keeps the compiler from indexing.
HWY_INLINE uint64_t* in_register(uint64_t* cell) {
  asm("" : "+r"(cell));
  return cell;
}

template <combine How, int Lanes>
HWY_INLINE void update_cell(uint64_t* cell, const uint64_t* terms, int64_t at) {
  if constexpr (Lanes == 1) {
    cell = in_register(cell);
    *cell = combined<How>(*cell, How == combine::count ? 1 : terms[at]);
  } else {
    const hn::CappedTag<uint64_t, Lanes> d;
    for (size_t lane = 0; lane < Lanes; lane += hn::MaxLanes(d))
      hn::StoreU(hn::Add(hn::LoadU(d, cell + lane), hn::LoadU(d, terms + at * Lanes + lane)), d, cell + lane);
  }
}

template <combine How, int Lanes>
HWY_INLINE void update_cell_with_group(uint64_t* cell, const uint64_t* terms) {
  if constexpr (How == combine::count) {
    *cell += group_elements;
  } else if constexpr (Lanes == 1) {
    uint64_t total = *cell;
    for (int at = 0; at < group_elements; ++at) total = combined<How>(total, terms[at]);
    *cell = total;
  } else {
    const hn::CappedTag<uint64_t, Lanes> d;
    for (size_t lane = 0; lane < Lanes; lane += hn::MaxLanes(d)) {
      auto total = hn::LoadU(d, cell + lane);
#pragma GCC unroll 8
      for (int at = 0; at < group_elements; ++at)
        total = hn::Add(total, hn::LoadU(d, terms + at * Lanes + lane));
      hn::StoreU(total, d, cell + lane);
    }
  }
}

template <class Cell>
HWY_INLINE bool has_one_key(const Cell* group) {
  const hn::CappedTag<Cell, 32 / sizeof(Cell)> d;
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
template <combine How, int Lanes, class Cell, class Terms>
HWY_INLINE void update_scattered(const cell_update& update, const Cell* cells, const Terms& terms_of) {
  const int count = update.rows;
  uint64_t* const copies[] = {update.table, update.table + update.copy_stride,
                              update.table + 2 * update.copy_stride, update.table + 3 * update.copy_stride};
  int first = 0;
  for (; first + group_elements <= count; first += group_elements, cells += group_elements) {
    fetch_group(*update.ahead, first);
    const uint64_t* const terms = terms_of(first, group_elements);
    if (has_one_key(cells)) {
      update_cell_with_group<How, Lanes>(copies[0] + size_t{cells[0]} * Lanes, terms);
      continue;
    }
#pragma GCC unroll 32
    for (int64_t at = 0; at < group_elements; ++at)
      update_cell<How, Lanes>(copies[at % 4] + size_t{cells[at]} * Lanes, terms, at);
  }
  const uint64_t* const terms = terms_of(first, count - first);
#pragma GCC unroll 1
  for (int at = 0; at < count - first; ++at)
    update_cell<How, Lanes>(copies[0] + size_t{cells[at]} * Lanes, terms, at);
}

template <combine How>
HWY_NOINLINE void update_rows(int lanes, const cell_update& update, const uint64_t* terms) {
  const int64_t row_words = int64_t{update.width} * lanes;
  for (int64_t row = 0, fetched = 0; row < update.rows; ++row) {
    for (; fetched < (row + 1) * update.width; fetched += group_elements) fetch_group(*update.ahead, fetched);
    if (update.cells[row] == update.spare_cell) continue;
    merge_all<How>(How == combine::count ? nullptr : terms + row * row_words, row_words,
                   update.table + int64_t{update.cells[row]} * lanes);
  }
}

template <combine How, int Lanes>
HWY_NOINLINE void update_with_terms(const cell_update& update, const uint64_t* terms) {
  if (update.width > 1) return update_rows<How>(Lanes, update, terms);
  update_scattered<How, Lanes>(update, update.cells, [terms](int first, int /*count*/) {
    return How == combine::count ? nullptr : terms + first * Lanes;
  });
}

// Splitting each group just before it is added keeps the terms in the first-level cache, and lets the
// arithmetic overlap the waits for memory.
template <int Lanes, class Real>
HWY_NOINLINE int add_floats_as(const cell_update& update, const Real* values, sum_window window,
                               std::uint16_t* outliers) {
  splitter<Lanes> split(window, outliers);
  HWY_ALIGN uint64_t terms[Lanes * batch_elements];
  if (update.width > 1 || Lanes == max_cell_lanes) {
    split(values, 0, update.rows * update.width, terms);
    update_with_terms<combine::add, Lanes>(update, terms);
  } else if constexpr (Lanes < max_cell_lanes) {
    update_scattered<combine::add, Lanes>(update, update.cells,
                                          [&](int first, int count) SAMEBITS_SIMD_LAMBDA {
                                            split(values, first, count, terms);
                                            return terms;
                                          });
  }
  return split.outlier_count();
}

inline int add_floats(const cell_update& update, const void* values, dtype type, sum_window window,
                      std::uint16_t* outliers) {
  const auto add = [&](const auto* typed) HWY_ATTR {
    if (window.lanes == 1) return add_floats_as<1>(update, typed, window, outliers);
    if (window.lanes == 2) return add_floats_as<2>(update, typed, window, outliers);
    return add_floats_as<max_cell_lanes>(update, typed, window, outliers);
  };
  return type == dtype::float32 ? add(static_cast<const float*>(values))
                                : add(static_cast<const double*>(values));
}

inline void add_wide_integers(const cell_update& update, const uint64_t* values, bool is_unsigned) {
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

template <class Key>
HWY_NOINLINE int64_t count_keys_of(const cell_update& update, const Key* keys, int64_t count, Key low) {
  const auto high = static_cast<Key>(low + update.spare_cell - 1);
  // Where key 0 would have its cell, which may lie outside the table.
  auto* const origin =
      reinterpret_cast<uint64_t*>(reinterpret_cast<std::uintptr_t>(update.table) - uint64_t{8} * low);
  uint64_t* const copies[] = {origin, origin + update.copy_stride, origin + 2 * update.copy_stride,
                              origin + 3 * update.copy_stride};
  const Key* group = keys;
  for (; keys + count - group >= group_elements; group += group_elements) {
    fetch_after<group_elements * sizeof(Key)>(group);
    if (sizeof(Key) > 1 && !lies_between(group, low, high)) break;
    if (has_one_key(group)) {
      origin[group[0]] += group_elements;
      continue;
    }
#pragma GCC unroll 32
    for (int at = 0; at < group_elements; ++at)
      update_cell<combine::count, 1>(copies[at % 4] + group[at], nullptr, 0);
  }
  return group - keys;
}

inline int64_t count_keys(const cell_update& update, const void* keys, dtype type, int64_t count,
                          int64_t first_key) {
  if (size_of(type) == 8)
    return count_keys_of<uint64_t>(update, static_cast<const uint64_t*>(keys), count, first_key);
  if (size_of(type) == 4)
    return count_keys_of<uint32_t>(update, static_cast<const uint32_t*>(keys), count, first_key);
  const bool has_every_byte = first_key == 0 && update.spare_cell > UINT8_MAX;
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

inline void update_cells(const cell_update& update, combine how, const uint64_t* terms) {
  with_combine(how, [&]<combine How>() HWY_ATTR { update_with_terms<How, 1>(update, terms); });
}

inline void merge_words(combine how, const uint64_t* from, int64_t count, uint64_t* to) {
  with_combine(how, [&]<combine How>() HWY_ATTR { merge_all<How>(from, count, to); });
}

inline uint64_t magnitude_bits(const uint64_t* lanes, int64_t count) {
  uint64_t any = 0;
  for (int64_t at = 0; at < count; ++at) any |= lanes[at] ^ (0 - (lanes[at] >> 63));
  return any;
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

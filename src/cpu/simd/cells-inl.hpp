// Updates of a table's cells.
#if defined(SAMEBITS_SIMD_CELLS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SAMEBITS_SIMD_CELLS_INL
#undef SAMEBITS_SIMD_CELLS_INL
#else
#define SAMEBITS_SIMD_CELLS_INL
#endif

#include "cpu/simd/vectors-inl.hpp"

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

template <combine How, int Lanes>
HWY_INLINE void update_cell(uint64_t* cell, const uint64_t* terms, int64_t at) {
  if constexpr (Lanes == 1) {
    *cell = combined<How>(*cell, How == combine::count ? 1 : terms[at]);
  } else {
    const hn::CappedTag<uint64_t, Lanes> d;
    for (size_t lane = 0; lane < Lanes; lane += hn::MaxLanes(d))
      hn::StoreU(hn::Add(hn::LoadU(d, cell + lane), hn::LoadU(d, terms + at * Lanes + lane)), d, cell + lane);
  }
}

template <combine How, int Lanes>
HWY_INLINE void update_cell_with_group(uint64_t* cell, const uint64_t* terms, int64_t first) {
  if constexpr (How == combine::count) {
    *cell += group_elements;
  } else {
    uint64_t total[Lanes] = {};
    for (int at = 0; at < group_elements; ++at) update_cell<How, Lanes>(total, terms, first + at);
    update_cell<How, Lanes>(cell, total, 0);
  }
}

HWY_INLINE bool has_one_key(const uint32_t* group) {
  const hn::ScalableTag<uint32_t> d;
  const auto first = hn::Set(d, group[0]);
  auto differences = hn::Zero(d);
  for (size_t at = 0; at < group_elements; at += hn::MaxLanes(d))
    differences = hn::Or(differences, hn::Xor(first, hn::LoadU(d, group + at)));
  return hn::AllTrue(d, hn::Eq(differences, hn::Zero(d)));
}

HWY_INLINE void fetch_ahead(const lookahead& ahead, int64_t first, int64_t count) {
  for (int stream = 0; stream < ahead.streams; ++stream) {
    const int64_t bytes = ahead.element_bytes[stream];
    for (int64_t at = first * bytes; at < (first + count) * bytes; at += 64) prefetch(ahead.next[stream], at);
  }
}

template <combine How, int Lanes>
HWY_NOINLINE void update_scattered(const cell_update& update) {
  const uint32_t* const cells = update.cells;
  const uint64_t* const terms = update.terms;
  const int count = update.rows;
  uint64_t* const copies[] = {update.table, update.table + update.copy_stride,
                              update.table + 2 * update.copy_stride, update.table + 3 * update.copy_stride};
  int64_t first = 0;
  for (; first + group_elements <= count; first += group_elements) {
    fetch_ahead(*update.ahead, first, group_elements);
    if (has_one_key(cells + first)) {
      update_cell_with_group<How, Lanes>(copies[0] + size_t{cells[first]} * Lanes, terms, first);
      continue;
    }
#pragma GCC unroll 32
    for (int64_t at = 0; at < group_elements; ++at)
      update_cell<How, Lanes>(copies[at % 4] + size_t{cells[first + at]} * Lanes, terms, first + at);
  }
  for (; first < count; ++first)
    update_cell<How, Lanes>(copies[0] + size_t{cells[first]} * Lanes, terms, first);
}

template <combine How>
HWY_NOINLINE void update_rows(int lanes, const cell_update& update) {
  const int64_t row_words = int64_t{update.width} * lanes;
  for (int64_t row = 0; row < update.rows; ++row) {
    fetch_ahead(*update.ahead, row * update.width, update.width);
    if (update.cells[row] == update.spare_cell) continue;
    const uint64_t* const terms = How == combine::count ? nullptr : update.terms + row * row_words;
    merge_all<How>(terms, row_words, update.table + int64_t{update.cells[row]} * lanes);
  }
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

inline void update_cells(combine how, int lanes, const cell_update& update) {
  if (update.width == 1 && lanes == 2) return update_scattered<combine::add, 2>(update);
  if (update.width == 1 && lanes == 4) return update_scattered<combine::add, 4>(update);
  with_combine(how, [&]<combine How>() HWY_ATTR {
    update.width == 1 ? update_scattered<How, 1>(update) : update_rows<How>(lanes, update);
  });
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

// The greatest rank of blocks of elements, and where it first appears.
#include "cpu/simd/integer_kernels.hpp"
#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace samebits::detail::cpu::HWY_NAMESPACE {

template <class D>
class ranker {
 public:
  using rank = hn::TFromD<D>;
  static constexpr int lanes = hn::MaxLanes(D{});

  explicit HWY_INLINE ranker(const rank_code& code)
      : flip_(all(code.flip)), flip_if_negative_(all(code.flip_if_negative)), shift_(all(code.shift)) {}

  static HWY_INLINE hn::Vec<D> all(int64_t value) { return hn::Set(D{}, static_cast<rank>(value)); }

  // Not yet held between the floor and the ceiling.
  HWY_INLINE hn::Vec<D> operator()(const rank* elements) const { return (*this)(hn::LoadU(D{}, elements)); }

  HWY_INLINE hn::Vec<D> operator()(hn::Vec<D> bits) const {
    const hn::RebindToUnsigned<D> wrapping;
    const auto ordered =
        hn::Xor(hn::Xor(bits, flip_), hn::And(hn::BroadcastSignBit(bits), flip_if_negative_));
    return hn::BitCast(D{}, hn::Add(hn::BitCast(wrapping, ordered), hn::BitCast(wrapping, shift_)));
  }

 private:
  hn::Vec<D> flip_;
  hn::Vec<D> flip_if_negative_;
  hn::Vec<D> shift_;
};

// A last vector overlaps the one before it, which changes nothing.
template <class D>
HWY_INLINE void fold_columns(D d, const row_block& block, const rank_code& code, ranked_bins bins) {
  using rank = hn::TFromD<D>;
  constexpr int lanes = hn::MaxLanes(d);
  const ranker<D> ranks_of(code);
  const auto ceiling = ranker<D>::all(code.ceiling);
  const int rows = block.count;
  const int last = block.width - lanes;
  const auto row_at = [&](int row, int column) SAMEBITS_SIMD_LAMBDA {
    return reinterpret_cast<const rank*>(block.rows[row]) + column;
  };
  rank* const ranks = reinterpret_cast<rank*>(bins.ranks);
  if (bins.positions == nullptr) {
    for (int next = 0; next < last + lanes; next += 2 * lanes) {
      const int columns[] = {smaller(next, last), smaller(next + lanes, last)};
      hn::Vec<D> best[] = {hn::LoadU(d, ranks + columns[0]), hn::LoadU(d, ranks + columns[1])};
      for (int row = 0; row < rows; ++row) {
        for (int way = 0; way < 2; ++way) {
          if (way == 0 || lanes * sizeof(rank) >= cache_line)
            prefetch(row_at(row, columns[way]), block.ahead[row]);
          best[way] = hn::Max(best[way], ranks_of(row_at(row, columns[way])));
        }
      }
      for (int way = 0; way < 2; ++way) hn::StoreU(hn::Min(best[way], ceiling), d, ranks + columns[way]);
    }
    return;
  }
  for (int next = 0; next < last + lanes; next += lanes) {
    const int column = smaller(next, last);
    const auto before = hn::LoadU(d, ranks + column);
    auto best = before;
    for (int row = 0; row < rows; ++row) {
      prefetch(row_at(row, column), block.ahead[row]);
      best = hn::Max(best, ranks_of(row_at(row, column)));
    }
    best = hn::Min(best, ceiling);
    if (hn::AllFalse(d, hn::Gt(best, before))) continue;
    auto winners = hn::Zero(d);
    for (int row = rows - 1; row >= 0; --row)
      winners = hn::IfThenElse(hn::Lt(ranks_of(row_at(row, column)), best), winners, ranker<D>::all(row));
    HWY_ALIGN rank found[lanes];
    hn::Store(hn::IfThenElse(hn::Gt(best, before), winners, ranker<D>::all(-1)), d, found);
    hn::StoreU(best, d, ranks + column);
    for (int at = 0; at < lanes; ++at) {
      const int64_t keeps = found[at] >> (8 * sizeof(rank) - 1);
      int64_t& position = bins.positions[column + at];
      position = (position & keeps) | (block.positions[found[at] & (row_block::most_rows - 1)] & ~keeps);
    }
  }
}

template <class Visit>
HWY_INLINE void with_rank(const rank_code& code, const Visit& visit) {
  with_word_of_size(code.bytes, [&]<class Word>(Word) HWY_ATTR { visit(std::make_signed_t<Word>{}); });
}

inline void fold_rows(const row_block& block, const rank_code& code, ranked_bins bins) {
  with_rank(code, [&]<class Rank>(Rank) HWY_ATTR {
    if constexpr (HWY_LANES(Rank) > widest_vector) {
      if (block.width < static_cast<int>(HWY_LANES(Rank)))
        return fold_columns(hn::CappedTag<Rank, widest_vector>{}, block, code, bins);
    }
    fold_columns(hn::ScalableTag<Rank>{}, block, code, bins);
  });
}

template <class D>
HWY_INLINE hn::TFromD<D> greatest_lane(D d, hn::Vec<D> lanes) {
  if constexpr (sizeof(hn::TFromD<D>) >= 4) {
    return hn::GetLane(hn::MaxOfLanes(d, lanes));
  } else {
    HWY_ALIGN hn::TFromD<D> stored[hn::MaxLanes(d)];
    hn::Store(lanes, d, stored);
    auto greatest = stored[0];
#pragma GCC unroll 1
    for (const auto lane : stored) greatest = larger(greatest, lane);
    return greatest;
  }
}

// This and the next need at least a vector of elements. This one stops once it meets the ceiling.
template <class D, class Rank>
HWY_INLINE Rank greatest_rank(D d, const ranker<D>& ranks_of, const Rank* elements, int count, Rank ceiling) {
  constexpr int lanes = hn::MaxLanes(d);
  const auto below_ceiling = hn::Set(d, static_cast<Rank>(ceiling - 1));
  auto best = ranks_of(elements + count - lanes);
  int at = 0;
  for (; at + 4 * lanes <= count; at += 4 * lanes) {
    const Rank* const group = elements + at;
    fetch_after<4 * lanes * sizeof(Rank)>(group);
    const auto part = [&](int number)
                          SAMEBITS_SIMD_LAMBDA { return ranks_of(load_once(d, group + number * lanes)); };
    best = hn::Max(best, hn::Max(hn::Max(part(0), part(1)), hn::Max(part(2), part(3))));
    if (!hn::AllFalse(d, hn::Gt(best, below_ceiling))) return ceiling;
  }
  for (; at + lanes < count; at += lanes) best = hn::Max(best, ranks_of(elements + at));
  return smaller(greatest_lane(d, best), ceiling);
}

// The first element whose rank is above `beaten`. If another thread has changed it, any element.
template <class D, class Rank>
HWY_INLINE int first_above(D d, const ranker<D>& ranks_of, const Rank* elements, int count, Rank beaten) {
  constexpr int lanes = hn::MaxLanes(d);
  const auto above = [&](int at)
                         SAMEBITS_SIMD_LAMBDA { return hn::Gt(ranks_of(elements + at), hn::Set(d, beaten)); };
  int at = 0;
  for (; at + 4 * lanes <= count; at += 4 * lanes) {
    const auto any =
        hn::Or(hn::Or(above(at), above(at + lanes)), hn::Or(above(at + 2 * lanes), above(at + 3 * lanes)));
    if (!hn::AllFalse(d, any)) break;
  }
  // Backwards and without a branch, since no processor foresees which vector has it.
  int first = 0;
  for (int way = 3; way >= 0; --way) {
    const int start = smaller(at + way * lanes, count - lanes);
    uint64_t found = 0;
    hn::StoreMaskBits(d, above(start), reinterpret_cast<std::uint8_t*>(&found));
    const int place = start + std::countr_zero(found | top_bit<uint64_t>);
    first ^= (first ^ place) & -static_cast<int>(found != 0);
  }
  return first;
}

inline constexpr int short_line = 64;

template <class Rank>
struct ranked_place {
  Rank rank;
  int place;
};

// For a vector of elements or more, up to short_line. Each is ranked once, and no branch depends on a value.
template <class D, class Rank>
HWY_INLINE ranked_place<Rank> first_greatest_of_few(D d, const ranker<D>& ranks_of, const Rank* elements,
                                                    int count, Rank ceiling) {
  constexpr int lanes = hn::MaxLanes(d);
  hn::Vec<D> kept[divide_up(short_line, lanes)];
  const auto last = ranks_of(elements + count - lanes);
  const int whole = (count - 1) / lanes;
  auto best = last;
  for (int at = 0; at < whole; ++at) best = hn::Max(best, kept[at] = ranks_of(elements + at * lanes));
  const Rank greatest = smaller(greatest_lane(d, best), ceiling);
  const auto below = [&](hn::Vec<D> ranks) SAMEBITS_SIMD_LAMBDA {
    uint64_t bits = 0;
    hn::StoreMaskBits(d, hn::Lt(ranks, hn::Set(d, greatest)), reinterpret_cast<std::uint8_t*>(&bits));
    return bits;
  };
  uint64_t beaten = below(last) << (count - lanes);
  for (int at = 0; at < whole; ++at) beaten |= below(kept[at]) << at * lanes;
  return {greatest, std::countr_one(beaten)};
}

template <class D, class Rank>
HWY_INLINE ranked_place<Rank> first_greatest(D d, const ranker<D>& ranks_of, const Rank* elements, int count,
                                             Rank floor, Rank ceiling, Rank least_wanted) {
  // Short enough to stay in the first-level cache, and to be worth a second look for the position.
  constexpr int run = 4096 / sizeof(Rank);
  constexpr int lanes = hn::MaxLanes(d);
  Rank best = floor;
  int best_run = 0;
  for (int next = 0; next < count && best != ceiling; next += run) {
    const int start = smaller(next, count - lanes);
    const Rank found = greatest_rank(d, ranks_of, elements + start, smaller(run, count - start), ceiling);
    best_run = found > best ? start : best_run;
    best = larger(best, found);
  }
  if (best < least_wanted || best == floor) return {best, 0};
  return {best, best_run + first_above(d, ranks_of, elements + best_run, smaller(run, count - best_run),
                                       static_cast<Rank>(best - 1))};
}

template <class D>
HWY_INLINE void fold_lines_as(D d, const line_block& block, const rank_code& code, ranked_bins bins) {
  using rank = hn::TFromD<D>;
  const ranker<D> ranks_of(code);
  const auto ceiling = static_cast<rank>(code.ceiling);
  const auto floor = static_cast<rank>(code.floor);
  const int length = block.length;
  for (int line = 0; line < block.count; ++line) {
    const auto* const elements = reinterpret_cast<const rank*>(block.first + line * block.stride);
    rank& kept = reinterpret_cast<rank*>(bins.ranks)[line];
    if (bins.positions == nullptr) {
      if (kept != ceiling) kept = larger(kept, greatest_rank(d, ranks_of, elements, length, ceiling));
      continue;
    }
    int64_t& position = bins.positions[line];
    if (kept == ceiling && position < block.position) continue;
    const auto [best, at] = length <= short_line
                                ? first_greatest_of_few(d, ranks_of, elements, length, ceiling)
                                : first_greatest(d, ranks_of, elements, length, floor, ceiling, kept);
    if (best < kept || best <= floor || (best == kept && position < block.position)) continue;
    const int64_t found = block.position + at * block.position_step;
    position = best > kept ? found : smaller(position, found);
    kept = best;
  }
}

inline void fold_lines(const line_block& block, const rank_code& code, ranked_bins bins) {
  with_rank(code, [&]<class Rank>(Rank) HWY_ATTR {
    if constexpr (HWY_LANES(Rank) > 1) {
      if (block.length < static_cast<int>(HWY_LANES(Rank)))
        return fold_lines_as(hn::CappedTag<Rank, 1>{}, block, code, bins);
    }
    fold_lines_as(hn::ScalableTag<Rank>{}, block, code, bins);
  });
}

inline void decode_ranks(const void* ranks, int count, const rank_code& code, void* results) {
  with_rank(code, [&, own = code]<class Rank>(Rank) HWY_ATTR {
    using word = std::make_unsigned_t<Rank>;
    const auto* const from = static_cast<const word*>(ranks);
    auto* const to = static_cast<word*>(results);
    for (int at = 0; at < count; ++at) {
      const auto ordered =
          static_cast<word>((from[at] - static_cast<word>(own.shift)) ^ static_cast<word>(own.flip));
      const auto flip = static_cast<word>(static_cast<Rank>(ordered) < 0 ? own.flip_if_negative : 0);
      to[at] = from[at] == static_cast<word>(own.special_rank) ? static_cast<word>(own.special_bits)
                                                               : static_cast<word>(ordered ^ flip);
    }
  });
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

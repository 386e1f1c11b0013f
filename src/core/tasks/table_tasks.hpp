// Bin-by-bin steps on tables. Limbs mean nothing in a bin whose flags are set, so no step
// reads them there.
#pragma once

#include "core/finish/finish_bin.hpp"

namespace samebits::detail {

// Both infinities make a NaN, which then hides them.
SAMEBITS_INLINE uint32_t settled_flags(uint32_t flags) {
  return (flags & (flags - 1)) != 0 ? saw_nan : flags;
}

// Adds each bin of one table to a bin of another, whose window must hold the merged totals. Into an empty
// table, it writes the one canonical spelling of each bin.
struct merge_tables_task {
  bin_table from;
  bin_table to;
  // The totals are multiplied by 2^shift. A table of counts alone gives those as its totals.
  int shift = 0;

  SAMEBITS_INLINE void operator()(int64_t bin) const {
    if (to.words != nullptr) to.words[bin] = larger(to.words[bin], from.words[bin]);
    if (to.counts != nullptr) to.counts[bin] += from.counts[bin];
    if (to.limbs == nullptr) return;
    if (from.limbs == nullptr) {
      deposit(make_term(static_cast<int64_t>(from.counts[bin]), shift), to.span(bin));
    } else if (from.flags[bin] != 0) {
      to.flags[bin] = settled_flags(to.flags[bin] | from.flags[bin]);
    } else {
      const limb_span span = from.span(bin);
      for (int limb = span.window.first; limb < span.window.end(); ++limb)
        deposit(make_term(int64_t{span[limb]}, limb_bits * limb + shift), to.span(bin));
    }
  }
};

// Each field is a maximum, so zeroed memory describes an empty table.
struct table_survey {
  // The lowest limb in use, inverted.
  uint64_t inverted_first_limb;
  // No total's magnitude is above 2^top_bit units.
  uint64_t top_bit;
  uint64_t greatest_count;
};

struct survey_table_task {
  bin_table table;
  table_survey* found;

  SAMEBITS_INLINE void operator()(int64_t bin) const {
    if (table.counts != nullptr) raise_word(&found->greatest_count, table.counts[bin]);
    if (table.limbs == nullptr || table.flags[bin] != 0) return;
    const const_limb_span used = trimmed(table.span(bin));
    if (used.window.count == 0) return;
    const int last = used.window.end() - 1;
    const int64_t top = used[last];
    raise_word(&found->inverted_first_limb, ~static_cast<uint64_t>(used.window.first));
    raise_word(&found->top_bit, limb_bits * last + bit_width(top < 0 ? -top : top));
  }
};

// The slots that follow the bins of an axis that keeps what fell outside it.
inline constexpr int outside_slots = 3;

// Rounds the bins of a table into a result, unless the call has met a fault.
struct finish_table_task {
  job_total total;
  bin_table table;
  job_finish finish;
  // A histogram's axes, when the result leaves out their outside slots.
  int cropped_axes = 0;
  int64_t axis_bins[max_job_axes] = {};

  SAMEBITS_INLINE void operator()(int64_t bin) const {
    if (!may_finish(finish.fault)) return;
    const int64_t at = slot_of(bin);
    const uint64_t count = table.counts != nullptr ? table.counts[at] : 0;
    if (folds(total.kind)) return finish_fold(finish, total.code, bin, table.words[at], count);
    if (!sums(total.kind)) return finish_count(finish, bin, count);
    finish_sum(finish, bin, table.span(at), unit_exponent_of(total.kind), table.flags[at], count);
  }

 private:
  SAMEBITS_INLINE int64_t slot_of(int64_t bin) const {
    int64_t slot = 0;
    int64_t step = 1;
    for (int axis = cropped_axes - 1; axis > 0; --axis) {
      const auto [rest, along] = divide(bin, axis_bins[axis]);
      slot += along * step;
      step *= axis_bins[axis] + outside_slots;
      bin = rest;
    }
    return slot + bin * step;
  }
};

// A state counts each of the three flags in a field this wide, because integer all-reduces need not offer OR.
inline constexpr int flag_field_bits = 21;

// Between a table and planes of int64 that add, or for words take a maximum, as the bins would: the counts,
// the words, the flags, then each limb of `window`.
struct table_state_task {
  bin_table table;
  int64_t* state;
  limb_window window;
  // The table is then empty, and its window reaches two limbs higher, for the carries.
  bool into_table;

  SAMEBITS_INLINE void operator()(int64_t bin) const {
    int64_t* cell = state + bin;
    if (table.counts != nullptr) {
      exchange(*cell, table.counts[bin], 0);
      cell += table.bins;
    }
    if (table.words != nullptr) exchange(*cell, table.words[bin], top_bit<uint64_t>);
    if (table.limbs == nullptr) return;
    if (into_table) {
      take_total(cell, bin);
    } else {
      give_total(cell, bin);
    }
  }

 private:
  SAMEBITS_INLINE void exchange(int64_t& cell, uint64_t& word, uint64_t flip) const {
    if (into_table) {
      word = static_cast<uint64_t>(cell) ^ flip;
    } else {
      cell = static_cast<int64_t>(word ^ flip);
    }
  }

  SAMEBITS_INLINE void give_total(int64_t* cell, int64_t bin) const {
    const uint32_t flags = settled_flags(table.flags[bin]);
    *cell = flags == 0 ? 0 : int64_t{1} << (flag_field_bits * lowest_set_bit(flags));
    for (int limb = window.first; limb < window.end(); ++limb) {
      cell += table.bins;
      *cell = flags == 0 && table.window.holds(limb) ? table.span(bin)[limb] : 0;
    }
  }

  SAMEBITS_INLINE void take_total(const int64_t* cell, int64_t bin) const {
    uint32_t flags = 0;
    for (int flag = 0; flag < 3; ++flag) {
      if ((*cell >> (flag_field_bits * flag)) % (1 << flag_field_bits) != 0) flags |= 1U << flag;
    }
    table.flags[bin] = flags;
    for (int limb = window.first; flags == 0 && limb < window.end(); ++limb) {
      cell += table.bins;
      deposit(limb, *cell, table.span(bin));
    }
  }
};

}  // namespace samebits::detail

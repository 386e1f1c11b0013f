#include "cpu/loaders/batch_reader.hpp"

#include <algorithm>

#include "core/read_element.hpp"
#include "cpu/loaders/axis_reader.hpp"

namespace samebits::detail::cpu {
namespace {

// Makes each index that is not below `limit` no_bin. Returns the first of them, or `count`.
int mark_bad(int64_t* indices, int count, int64_t limit) {
  int first_bad = count;
  for (int at = count - 1; at >= 0; --at) {
    const bool is_bad = static_cast<uint64_t>(indices[at]) >= static_cast<uint64_t>(limit);
    indices[at] = is_bad ? no_bin : indices[at];
    first_bad = is_bad ? at : first_bad;
  }
  return first_bad;
}

uint32_t entry_for(int64_t key, int64_t bin, bin_range bins) {
  const auto entry = static_cast<uint64_t>(bin - bins.first);
  return key != no_bin && entry < bins.spare_entry() ? static_cast<uint32_t>(entry) : bins.spare_entry();
}

}  // namespace

batch_reader::batch_reader(const job& work, bool keeps_rows)
    : work_(work),
      keeps_rows_(keeps_rows && work.keys.index_per_slice &&
                  work.total.term != term_kind::position_of_winner &&
                  !(work.multiplies() && work.finish.keeps())),
      values_(work) {}

void batch_reader::read_index(const element_box& box, lookahead* ahead) {
  const job_keys& keys = work_.keys;
  const element_box indices = keys.index_per_slice ? box.line() : box;
  // A kernel fetches ahead by one item for each element, which is too far for an index of whole slices.
  const void* const raw = fetch(keys.index, indices, raw_, indices.count() == box.count() ? ahead : nullptr);
  simd().widen_to_int64(raw, keys.index.type, indices.count(), keys_.data());
  if (keys.counts_from_end) {
    for (int at = 0; at < indices.count(); ++at) keys_[at] = checked_key(keys, keys_[at]);
  }
  const int first_bad = mark_bad(keys_.data(), indices.count(), keys.size);
  if (first_bad == indices.count() || keys.drop_bad) return;
  const element_place within = place_of(indices.shape, first_bad);
  const element_place place{box.corner.outer + within.outer, box.slice(within.along),
                            box.corner.inner + within.inner};
  work_.finish.fault.raise(fault_kind::bad_index, index_position(work_, place));
}

void batch_reader::read_gather(const element_box& box) {
  const column& gather = work_.terms.gather.slices;
  const auto slices = static_cast<int>(box.shape.length);
  simd().widen_to_int64(fetch(gather, box.line(), raw_), gather.type, slices, value_slices_.data());
  const int first_bad = mark_bad(value_slices_.data(), slices, work_.terms.gather.limit);
  if (first_bad == slices) return;
  if (!work_.keys.drop_bad) work_.finish.fault.raise(fault_kind::bad_gather, box.slice(first_bad));
  const element_box keyed = work_.keys.index_per_slice ? box.line() : box;
  for (int at = 0; at < keyed.count(); ++at) {
    if (value_slices_[place_of(keyed.shape, at).along] == no_bin) keys_[at] = no_bin;
  }
}

const int64_t* batch_reader::read_keys(const element_box& box, lookahead* ahead) {
  if (work_.keys.kind == key_kind::index) {
    read_index(box, ahead);
  } else if (work_.keys.kind == key_kind::axes) {
    for (int64_t at = 0; at < box.shape.length; ++at) keys_[at] = key_from_axes(work_.keys, box.slice(at));
  } else {
    std::fill_n(keys_.begin(), box.shape.length, 0);
  }
  if (work_.terms.gather.slices.present) read_gather(box);
  return keys_.data();
}

// The usual case, in 32 bits throughout. False if the box is not of that kind, or has a bad index.
bool batch_reader::find_line_entries(const element_box& box, bin_range bins, lookahead& ahead) {
  const job_keys& keys = work_.keys;
  if (work_.shape.inner != 1 || box.shape.outer != 1 || work_.terms.gather.slices.present ||
      work_.bins() > INT32_MAX) {
    return false;
  }
  const int64_t first_key = bins.first - box.corner.outer * keys.size;
  const bool keys_are_entries = first_key == 0 && bins.count >= keys.size && keys.axis_count <= 1;
  if (keys.kind == key_kind::none) {
    std::fill_n(entries_.begin(), box.count(), 0);
  } else if (keys.kind == key_kind::axes) {
    read_axis_keys(keys, box, ahead, keys_are_entries ? bins.spare_entry() : no_key, entries_.data());
  } else {
    const void* const raw = fetch(keys.index, keys.index_per_slice ? box.line() : box, raw_, &ahead);
    if (!simd().keys_from_index(raw, keys.index.type, box.count(), static_cast<uint32_t>(keys.size),
                                entries_.data())) {
      ahead = {};
      return false;
    }
  }
  if (!keys_are_entries)
    simd().clip_keys(box.count(), static_cast<uint32_t>(first_key), bins.spare_entry(), entries_.data());
  return true;
}

// False if a row lies only partly in the range.
bool batch_reader::find_row_entries(const element_box& box, bin_range bins) {
  uint32_t* entry = entries_.data();
  for (int64_t outer = box.corner.outer; outer < box.corner.outer + box.shape.outer; ++outer) {
    for (int64_t along = 0; along < box.shape.length; ++along) {
      const int64_t key = keys_[along];
      const int64_t first = bin_at(work_, {outer, 0, box.corner.inner}, key) - bins.first;
      const int64_t end = first + box.shape.inner;
      const bool is_outside = key == no_bin || end <= 0 || first >= bins.count;
      if (!is_outside && (first < 0 || end > bins.count)) return false;
      *entry++ = is_outside ? bins.spare_entry() : static_cast<uint32_t>(first);
    }
  }
  return true;
}

void batch_reader::find_element_entries(const element_box& box, bin_range bins) {
  const job_shape shape = box.shape;
  const int64_t key_step = work_.shape.inner;
  const bool per_slice = work_.keys.index_per_slice;
  int64_t at = 0;
  for (int64_t outer = 0; outer < shape.outer; ++outer) {
    const int64_t first = bin_at(work_, {box.corner.outer + outer, 0, box.corner.inner}, 0);
    for (int64_t along = 0; along < shape.length; ++along) {
      for (int64_t inner = 0; inner < shape.inner; ++inner, ++at) {
        const int64_t key = keys_[per_slice ? along : at];
        entries_[at] = entry_for(key, first + key * key_step + inner, bins);
      }
    }
  }
}

void batch_reader::prefetch(const element_box& box) const {
  prefetch_slices(work_.keys.index, box.line());
  if (work_.terms.gather.slices.present) {
    prefetch_slices(work_.terms.gather.slices, box.line());
  } else if (work_.terms.values.present) {
    prefetch_slices(work_.terms.values, box);
  }
}

batch batch_reader::read(const element_box& box, bin_range bins) {
  batch found{.entries = entries_.data(), .rows = box.count()};
  const bool has_entries = find_line_entries(box, bins, found.ahead);
  if (!has_entries) read_keys(box, &found.ahead);

  const void* raw = nullptr;
  batch_buffer<std::uint16_t> skipped;
  int skipped_count = 0;
  if (work_.terms.values.present) {
    const int64_t* const slices = work_.terms.gather.slices.present ? value_slices_.data() : box.slices;
    raw = values_.read({box.corner, box.shape, slices}, &found.ahead);
    skipped_count = values_.list_skipped(raw, box.count(), skipped);
  }

  if (keeps_rows_ && box.shape.inner >= cpu_tuned.least_table_row && skipped_count == 0 &&
      find_row_entries(box, bins)) {
    found.width = static_cast<int>(box.shape.inner);
    found.rows = static_cast<int>(box.shape.outer * box.shape.length);
  } else if (!has_entries) {
    find_element_entries(box, bins);
  }
  for (int at = 0; at < skipped_count; ++at) entries_[skipped[at]] = bins.spare_entry();

  if (work_.total.kind != total_kind::count)
    found.values = values_.take(raw, box, bins.first, entries_.data(), bins.spare_entry());
  if (work_.has_weights()) found.weights = fetch(work_.terms.weights, box, raw_, &found.ahead);
  return found;
}

}  // namespace samebits::detail::cpu

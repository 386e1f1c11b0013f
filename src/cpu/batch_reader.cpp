#include "cpu/batch_reader.hpp"

#include <algorithm>

#include "core/read_element.hpp"
#include "cpu/axis_reader.hpp"

namespace samebits::detail::cpu {
namespace {

// Narrower rows are quicker to add element by element.
constexpr int64_t least_row_width = 4;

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

uint32_t cell_for(int64_t key, int64_t bin, bin_span bins) {
  const auto cell = static_cast<uint64_t>(bin - bins.first);
  return key != no_bin && cell < bins.spare_cell() ? static_cast<uint32_t>(cell) : bins.spare_cell();
}

}  // namespace

batch_reader::batch_reader(const job& work, bool keeps_rows)
    : work_(work),
      keeps_rows_(keeps_rows && work.keys.index_per_slice &&
                  work.values.take != transform::position_of_winner),
      values_(work) {}

void batch_reader::read_index(const element_box& box, lookahead& ahead) {
  const job_keys& keys = work_.keys;
  const element_box indices = keys.index_per_slice ? box.line() : box;
  // Lookahead counts elements, which an index for whole slices would outrun.
  lookahead unused;
  const void* const raw = fetch(keys.index, indices, raw_, indices.count() == box.count() ? ahead : unused);
  simd().widen_to_int64(raw, keys.index.type, indices.count(), keys_.data());
  const int first_bad = mark_bad(keys_.data(), indices.count(), keys.size);
  if (first_bad == indices.count() || keys.drop_bad) return;
  const element_place within = place_of(indices.shape, first_bad);
  const element_place place{box.corner.outer + within.outer, box.slice(within.along),
                            box.corner.inner + within.inner};
  work_.result.fault.raise(fault_kind::bad_index, index_position(work_, place));
}

void batch_reader::read_gather(const element_box& box) {
  const column& gather = work_.values.gather;
  const auto slices = static_cast<int>(box.shape.length);
  lookahead unused;
  simd().widen_to_int64(fetch(gather, box.line(), raw_, unused), gather.type, slices, source_slices_.data());
  const int first_bad = mark_bad(source_slices_.data(), slices, work_.values.gather_limit);
  if (first_bad == slices) return;
  if (!work_.keys.drop_bad) work_.result.fault.raise(fault_kind::bad_gather, box.slice(first_bad));
  const element_box keyed = work_.keys.index_per_slice ? box.line() : box;
  for (int at = 0; at < keyed.count(); ++at) {
    if (source_slices_[place_of(keyed.shape, at).along] == no_bin) keys_[at] = no_bin;
  }
}

const int64_t* batch_reader::read_keys(const element_box& box, lookahead& ahead) {
  if (work_.keys.kind == key_kind::index) {
    read_index(box, ahead);
  } else if (work_.keys.kind == key_kind::axes) {
    for (int64_t at = 0; at < box.shape.length; ++at) keys_[at] = key_from_axes(work_.keys, box.slice(at));
  } else {
    std::fill_n(keys_.begin(), box.shape.length, 0);
  }
  if (work_.values.gather.present) read_gather(box);
  return keys_.data();
}

// The usual case, in 32 bits throughout. False if the box is not of that kind, or has a bad index.
bool batch_reader::find_line_cells(const element_box& box, bin_span bins, lookahead& ahead) {
  const job_keys& keys = work_.keys;
  if (work_.shape.inner != 1 || box.shape.outer != 1 || keys.kind == key_kind::none ||
      work_.values.gather.present || work_.bins() > INT32_MAX) {
    return false;
  }
  const int64_t first_key = bins.first - box.corner.outer * keys.size;
  const bool keys_are_cells = first_key == 0 && bins.count >= keys.size && keys.axis_count <= 1;
  if (keys.kind == key_kind::axes) {
    read_axis_keys(keys, box, ahead, keys_are_cells ? bins.spare_cell() : no_key, cells_.data());
  } else {
    const void* const raw = fetch(keys.index, keys.index_per_slice ? box.line() : box, raw_, ahead);
    if (!simd().keys_from_index(raw, keys.index.type, box.count(), static_cast<uint32_t>(keys.size),
                                cells_.data())) {
      ahead = {};
      return false;
    }
  }
  if (!keys_are_cells)
    simd().clip_keys(box.count(), static_cast<uint32_t>(first_key), bins.spare_cell(), cells_.data());
  return true;
}

// False if a row lies only partly in the span.
bool batch_reader::find_row_cells(const element_box& box, bin_span bins) {
  uint32_t* cell = cells_.data();
  for (int64_t outer = box.corner.outer; outer < box.corner.outer + box.shape.outer; ++outer) {
    for (int64_t along = 0; along < box.shape.length; ++along) {
      const int64_t key = keys_[along];
      const int64_t first = bin_at(work_, {outer, 0, box.corner.inner}, key) - bins.first;
      const int64_t end = first + box.shape.inner;
      const bool is_outside = key == no_bin || end <= 0 || first >= bins.count;
      if (!is_outside && (first < 0 || end > bins.count)) return false;
      *cell++ = is_outside ? bins.spare_cell() : static_cast<uint32_t>(first);
    }
  }
  return true;
}

void batch_reader::find_element_cells(const element_box& box, bin_span bins) {
  const job_shape shape = box.shape;
  const int64_t key_step = work_.shape.inner;
  const bool per_slice = work_.keys.index_per_slice;
  int64_t at = 0;
  for (int64_t outer = 0; outer < shape.outer; ++outer) {
    const int64_t first = bin_at(work_, {box.corner.outer + outer, 0, box.corner.inner}, 0);
    for (int64_t along = 0; along < shape.length; ++along) {
      for (int64_t inner = 0; inner < shape.inner; ++inner, ++at) {
        const int64_t key = keys_[per_slice ? along : at];
        cells_[at] = cell_for(key, first + key * key_step + inner, bins);
      }
    }
  }
}

void batch_reader::prefetch(const element_box& box) const {
  prefetch_slices(work_.keys.index, box.line());
  if (work_.values.gather.present) {
    prefetch_slices(work_.values.gather, box.line());
  } else if (work_.values.source.present) {
    prefetch_slices(work_.values.source, box);
  }
}

batch batch_reader::read(const element_box& box, bin_span bins) {
  batch found{.cells = cells_.data(), .rows = box.count()};
  const bool has_cells = find_line_cells(box, bins, found.ahead);
  if (!has_cells) read_keys(box, found.ahead);

  const void* raw = nullptr;
  batch_buffer<std::uint16_t> skipped;
  int skipped_count = 0;
  if (work_.values.source.present) {
    const int64_t* const slices = work_.values.gather.present ? source_slices_.data() : box.slices;
    raw = values_.read({box.corner, box.shape, slices}, found.ahead);
    skipped_count = values_.list_skipped(raw, box.count(), skipped);
  }

  if (keeps_rows_ && box.shape.inner >= least_row_width && skipped_count == 0 && find_row_cells(box, bins)) {
    found.width = static_cast<int>(box.shape.inner);
    found.rows = static_cast<int>(box.shape.outer * box.shape.length);
  } else if (!has_cells) {
    find_element_cells(box, bins);
  }
  for (int at = 0; at < skipped_count; ++at) cells_[skipped[at]] = bins.spare_cell();

  if (work_.bins_of != family::count)
    found.values = values_.take(raw, box, bins.first, cells_.data(), bins.spare_cell());
  return found;
}

}  // namespace samebits::detail::cpu

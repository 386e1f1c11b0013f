#include "cpu/slice_groups.hpp"

#include <algorithm>
#include <numeric>

#include "cpu/loaders/batch_reader.hpp"

namespace samebits::detail::cpu {

slice_groups::slice_groups(const job& work) : length_(work.shape.length) {
  if (work.keys.kind == key_kind::none) return;
  if (work.keys.groups != nullptr) {
    starts_ = work.keys.groups->cpu_starts;
    order_ = work.keys.groups->cpu_order;
    for (int64_t slice = 0; work.terms.gather.slices.present && slice < length_; ++slice)
      value_slice(work, slice, work.finish.fault);
    return;
  }
  memory_ = make_scratch<int64_t>(work.keys.size + 1 + 2 * length_);
  int64_t* const starts = memory_.get();
  int64_t* const order = starts + work.keys.size + 1;
  int64_t* const keys = order + length_;
  std::fill_n(starts, work.keys.size + 1, 0);
  batch_reader reader(work);
  for (int64_t first = 0; first < length_; first += batch_elements) {
    const int64_t count = smaller<int64_t>(batch_elements, length_ - first);
    lookahead unused;
    std::copy_n(reader.read_keys({{0, first, 0}, {1, count, 1}}, unused), count, keys + first);
    for (int64_t slice = first; slice < first + count; ++slice) {
      if (keys[slice] != no_bin) ++starts[keys[slice]];
    }
  }
  std::partial_sum(starts, starts + work.keys.size + 1, starts);
  for (int64_t slice = length_ - 1; slice >= 0; --slice) {
    if (keys[slice] != no_bin) order[--starts[keys[slice]]] = slice;
  }
  starts_ = starts;
  order_ = order;
}

}  // namespace samebits::detail::cpu

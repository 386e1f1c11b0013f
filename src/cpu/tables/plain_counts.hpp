// Counting dense keys where they lie, which saves the pass that turns them into entries.
#pragma once

#include "cpu/tables/thread_table.hpp"

namespace samebits::detail::cpu {

inline bool counts_plain_keys(const job& work) {
  const column& index = work.keys.index;
  return work.keys.kind == key_kind::index && work.shape.is_line() && index.dense &&
         work.bins() <= INT32_MAX && (index.type == dtype::uint8 || size_of(index.type) >= 4) &&
         !work.terms.values.present && !work.terms.gather.slices.present;
}

// Elements `first` to `end`. A batch with a key that is not in the table goes the usual way.
inline void count_plain_keys(const job& work, int64_t first, int64_t end, thread_table& table) {
  const column& index = work.keys.index;
  batch_reader reader(work);
  while (true) {
    first += table.count_keys(index.data + first * size_of(index.type), index.type, end - first);
    if (first == end) return;
    const int64_t count = smaller<int64_t>(batch_elements, end - first);
    table.add(reader.read({{0, first, 0}, {1, count, 1}}, table.bins()));
    first += count;
  }
}

}  // namespace samebits::detail::cpu

// A counting sort of the slices by key, from a checked copy of the index.
#include <algorithm>
#include <numeric>

#include "core/read_element.hpp"
#include "cpu/backend.hpp"
#include "cpu/loaders/batch_reader.hpp"

namespace samebits::detail::cpu {
namespace {

template <class Key>
key_groups group_as(const job& work) {
  const int64_t length = work.shape.length;
  const int64_t size = work.keys.size;
  key_groups made{.length = length, .size = size, .key_type = dtype_of<Key>};
  made.memory = allocate((size + 1 + length) * int64_t{sizeof(int64_t)} + length * int64_t{sizeof(Key)});
  auto* const starts = static_cast<int64_t*>(made.memory.get());
  int64_t* const order = starts + size + 1;
  auto* const keys = reinterpret_cast<Key*>(order + length);

  batch_reader reader(work);
  for (int64_t first = 0; first < length && may_finish(work.finish.fault); first += batch_elements) {
    const int64_t count = smaller<int64_t>(batch_elements, length - first);
    lookahead unused;
    std::copy_n(reader.read_keys({{0, first, 0}, {1, count, 1}}, unused), count, keys + first);
  }
  if (!may_finish(work.finish.fault)) {
    publish_fault(work, work.finish.fault);
    return {};
  }
  std::fill_n(starts, size + 1, 0);
  for (int64_t slice = 0; slice < length; ++slice) ++starts[keys[slice]];
  std::partial_sum(starts, starts + size + 1, starts);
  for (int64_t slice = length - 1; slice >= 0; --slice) order[--starts[keys[slice]]] = slice;
  made.keys = keys;
  made.cpu_starts = starts;
  made.cpu_order = order;
  return made;
}

}  // namespace

key_groups make_groups(const job& work) {
  return work.keys.size <= INT32_MAX ? group_as<int32_t>(work) : group_as<int64_t>(work);
}

}  // namespace samebits::detail::cpu

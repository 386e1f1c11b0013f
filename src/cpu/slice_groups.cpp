#include "cpu/slice_groups.hpp"

#include "core/read_element.hpp"
#include "cpu/backend.hpp"
#include "cpu/loaders/batch_reader.hpp"

namespace samebits::detail::cpu {
namespace {

// Calls visit(slice, key or no_bin) for every slice.
template <class Visit>
void for_each_key(const job& work, int threads, const Visit& visit) {
  for_each_span(threads, work.shape.length, cpu_tuned.piece_slices,
                [&](int /*worker*/, int64_t first, int64_t end) {
                  batch_reader reader(work);
                  for (; first < end; first += batch_elements) {
                    const int64_t count = smaller<int64_t>(batch_elements, end - first);
                    const int64_t* const keys = reader.read_keys({{0, first, 0}, {1, count, 1}});
                    for (int64_t at = 0; at < count; ++at) visit(first + at, keys[at]);
                  }
                });
}

// The sort reads a copy of the keys, since another thread may change the index between its two passes. There
// no_bin becomes the greatest Group, which the sort leaves out.
template <class Group>
void sort_slices(const job& work, int threads, int key_shift, Group* copy, int64_t* starts, int64_t* order) {
  for_each_key(work, threads,
               [=](int64_t slice, int64_t key) { copy[slice] = static_cast<Group>(key >> key_shift); });
  counting_sort<Group>({copy, copy + work.shape.length}, ((work.keys.size - 1) >> key_shift) + 1, threads,
                       starts, order);
}

template <class Key>
key_groups group_as(const job& work) {
  const int64_t length = work.shape.length;
  const int64_t size = work.keys.size;
  auto memory = allocate((size + 1 + length) * int64_t{sizeof(int64_t)} + length * int64_t{sizeof(Key)});
  auto* const starts = static_cast<int64_t*>(memory.get());
  int64_t* const order = starts + size + 1;
  auto* const keys = reinterpret_cast<std::make_unsigned_t<Key>*>(order + length);
  sort_slices(work, 1, 0, keys, starts, order);
  if (may_finish(work.finish.fault))
    return {length, size, keys, dtype_of<Key>, {}, {}, starts, order, std::move(memory)};
  publish_fault(work, work.finish.fault);
  return {};
}

}  // namespace

void check_slices(const job& work, int threads) {
  const bool has_unchecked_keys = work.keys.kind == key_kind::index && work.keys.groups == nullptr;
  if (!work.keys.drop_bad && (has_unchecked_keys || work.terms.gather.slices.present))
    for_each_key(work, threads, [](int64_t /*slice*/, int64_t /*key*/) {});
}

slice_groups::slice_groups(const job& work, int threads, int key_shift)
    : length_(work.shape.length), key_shift_(work.keys.groups != nullptr ? 0 : key_shift) {
  if (work.keys.kind == key_kind::none) return;
  if (work.keys.groups != nullptr) {
    check_slices(work, threads);
    starts_ = work.keys.groups->cpu_starts;
    order_ = work.keys.groups->cpu_order;
    return;
  }
  memory_ = make_scratch<int64_t>(length_ + ((work.keys.size - 1) >> key_shift) + 2);
  order_ = memory_.get();
  starts_ = order_ + length_;
  sort_slices(work, threads, key_shift, make_scratch<uint32_t>(length_).get(), &memory_[length_],
              memory_.get());
}

key_groups make_groups(const job& work) {
  return work.keys.size <= INT32_MAX ? group_as<int32_t>(work) : group_as<int64_t>(work);
}

}  // namespace samebits::detail::cpu

// The meaning of a job, one element at a time. Faster loaders for the common cases must agree with it.
#pragma once

#include "core/operations.hpp"

namespace samebits::detail {

// The bin of an element that is left out.
inline constexpr int64_t no_bin = -1;

SAMEBITS_INLINE uint64_t load_at(const column& from, const element_place& place) {
  return load_bits(from.address(place), from.type, from.aligned);
}

// An index as a number from 0 to limit - 1, or no_bin.
SAMEBITS_INLINE int64_t checked_index(uint64_t bits, dtype type, int64_t limit) {
  const int64_t number = widen_integer(bits, type);
  return static_cast<uint64_t>(number) < static_cast<uint64_t>(limit) ? number : no_bin;
}

// The position that an error names for an element's index.
SAMEBITS_INLINE int64_t index_position(const job& work, const element_place& place) {
  if (work.keys.index_per_slice) return place.along * work.keys.position_step;
  return (place.outer * work.shape.length + place.along) * work.shape.inner + place.inner;
}

SAMEBITS_NOINLINE inline int64_t key_from_axes(const job_keys& keys, int64_t along) {
  int64_t key = 0;
  for (int number = 0; number < keys.axis_count; ++number) {
    const job_axis& axis = keys.axes[number];
    const int64_t slot = axis.slot_of(load_at(axis.coordinates, {0, along, 0}));
    if (slot < 0) return no_bin;
    key = key * axis.slots() + slot;
  }
  return key;
}

// These two raise a fault for a bad index, unless the job drops them, and give no_bin either way.
SAMEBITS_INLINE int64_t key_from_index(const job& work, uint64_t bits, const element_place& place,
                                       const fault_channel& fault) {
  const int64_t key = checked_index(bits, work.keys.index.type, work.keys.size);
  if (key == no_bin && !work.keys.drop_bad) fault.raise(fault_kind::bad_index, index_position(work, place));
  return key;
}

SAMEBITS_INLINE int64_t source_slice(const job& work, int64_t along, const fault_channel& fault) {
  const column& gather = work.values.gather;
  if (!gather.present) return along;
  const int64_t slice = checked_index(load_at(gather, {0, along, 0}), gather.type, work.values.gather_limit);
  if (slice == no_bin && !work.keys.drop_bad) fault.raise(fault_kind::bad_gather, along);
  return slice;
}

SAMEBITS_INLINE int64_t key_at(const job& work, const element_place& place, const fault_channel& fault) {
  if (work.keys.kind == key_kind::none) return 0;
  if (work.keys.kind == key_kind::axes) return key_from_axes(work.keys, place.along);
  return key_from_index(work, load_at(work.keys.index, place), place, fault);
}

SAMEBITS_INLINE int64_t bin_at(const job& work, const element_place& place, int64_t key) {
  return (place.outer * work.keys.size + key) * work.shape.inner + place.inner;
}

template <class Operation>
struct job_element {
  int64_t bin = no_bin;
  typename Operation::value value{};
};

template <class Operation>
SAMEBITS_INLINE job_element<Operation> read_element(const job& work, const element_place& place,
                                                    const fault_channel& fault) {
  const int64_t key = key_at(work, place, fault);
  const int64_t slice = source_slice(work, place.along, fault);
  if (key == no_bin || slice == no_bin) return {};
  const int64_t bin = bin_at(work, place, key);
  const column& source = work.values.source;
  if (!source.present) return {bin, {}};
  const uint64_t bits = load_at(source, {place.outer, slice, place.inner});
  if (work.values.skip_nan && is_nan(bits, source.type)) return {};
  return {bin, Operation::take(work, bits, {place, bin})};
}

// Reports the pending fault of a job's elements. For one thread, after all of them were read.
SAMEBITS_NOINLINE inline void publish_fault(const job& work, const fault_channel& fault) {
  const int64_t position = position_of_fault(fault.pending());
  const fault_kind kind = kind_of_fault(fault.pending());
  if (kind == fault_kind::bad_index) {
    const element_place place = work.keys.index_per_slice
                                    ? element_place{0, position / work.keys.position_step, 0}
                                    : place_of(work.shape, position);
    fault.publish(load_at(work.keys.index, place), work.keys.index.type, work.keys.size);
  } else if (kind == fault_kind::bad_gather) {
    fault.publish(load_at(work.values.gather, {0, position, 0}), work.values.gather.type,
                  work.values.gather_limit);
  } else if (kind != fault_kind::total_overflow) {
    fault.publish(0, work.values.pair_type, 0);
  }
}

// Whether the elements gave no fault, so that results may be written. Totals that overflow are raised while
// other threads still write, but only into a staging array; the task that copies it out reports them.
SAMEBITS_INLINE bool allows_finishing(uint64_t word) {
  return word == 0 || kind_of_fault(word) == fault_kind::total_overflow;
}
SAMEBITS_INLINE bool may_finish(const fault_channel& fault) { return allows_finishing(fault.pending()); }

}  // namespace samebits::detail

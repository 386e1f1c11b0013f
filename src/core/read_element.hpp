// The meaning of a job, one element at a time. Faster loaders for the common cases must agree with it.
#pragma once

#include "core/terms/take.hpp"

namespace samebits::detail {

// The bin of an element that is left out.
inline constexpr int64_t no_bin = -1;

// An index as a number from 0 to limit - 1, or no_bin.
SAMEBITS_INLINE int64_t checked_index(uint64_t bits, dtype type, int64_t limit) {
  const int64_t number = widen_integer(bits, type);
  return static_cast<uint64_t>(number) < static_cast<uint64_t>(limit) ? number : no_bin;
}

SAMEBITS_INLINE int64_t checked_key(const job_keys& keys, int64_t index) {
  if (keys.counts_from_end && index < 0) index += keys.size;
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(keys.size) ? index : no_bin;
}

// The position that an error names for an element's index.
SAMEBITS_INLINE int64_t index_position(const job& work, const element_place& place) {
  if (work.keys.index_per_slice) return place.along * work.keys.position_step;
  return (place.outer * work.shape.length + place.along) * work.shape.inner + place.inner;
}

SAMEBITS_NOINLINE inline int64_t key_from_axes(const job_keys& keys, int64_t along) {
  int64_t key = 0;
  SAMEBITS_NO_UNROLL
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
  const int64_t key = checked_key(work.keys, widen_integer(bits, work.keys.index.type));
  if (key == no_bin && !work.keys.drop_bad) fault.raise(fault_kind::bad_index, index_position(work, place));
  return key;
}

SAMEBITS_INLINE int64_t value_slice(const job& work, int64_t along, const fault_channel& fault) {
  const column& gather = work.terms.gather.slices;
  if (!gather.present) return along;
  const int64_t slice = checked_index(load_at(gather, {0, along, 0}), gather.type, work.terms.gather.limit);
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

template <class Total>
struct job_element {
  int64_t bin = no_bin;
  typename Total::value value{};
};

template <class Total>
SAMEBITS_INLINE job_element<Total> read_element(const job& work, const element_place& place,
                                                const fault_channel& fault) {
  const int64_t key = key_at(work, place, fault);
  const int64_t slice = value_slice(work, place.along, fault);
  if (key == no_bin || slice == no_bin) return {};
  const int64_t bin = bin_at(work, place, key);
  const column& values = work.terms.values;
  if (!values.present) return {bin, {}};
  const uint64_t bits = load_at(values, {place.outer, slice, place.inner});
  if (work.terms.skip_nan && is_nan(bits, values.type)) return {};
  return {bin, take_term<Total>(work, bits, {place, bin})};
}

// Reports the pending fault of a job's elements. For one thread, after all of them were read.
SAMEBITS_NOINLINE inline void publish_fault(const job& work, const fault_channel& fault) {
  const int64_t position = position_of_fault(fault.pending());
  const fault_kind kind = kind_of_fault(fault.pending());
  if (kind == fault_kind::total_overflow) return;
  uint64_t bits = 0;
  dtype type = work.adds_pairs() ? work.terms.pair.type : dtype::int64;
  const bool is_key = kind == fault_kind::bad_index;
  if (is_key || kind == fault_kind::bad_gather) {
    const column& indices = is_key ? work.keys.index : work.terms.gather.slices;
    // An earlier step of the call met this fault, and has reported it.
    if (!indices.present) return;
    const job_shape slices{1, work.shape.length, work.keys.position_step};
    const element_place place = is_key ? place_of(work.keys.index_per_slice ? slices : work.shape, position)
                                       : element_place{0, position, 0};
    bits = load_at(indices, place);
    type = indices.type;
  }
  fault.publish(bits, type, is_key ? work.keys.size : work.terms.gather.limit);
}

}  // namespace samebits::detail

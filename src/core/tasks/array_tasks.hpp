// Element-by-element steps on whole arrays.
#pragma once

#include "core/column.hpp"
#include "core/fault.hpp"

namespace samebits::detail {

// The columns of a task are lines. Those that it writes are its caller's outputs, so the cast is sound.
SAMEBITS_INLINE void store_at(const column& to, int64_t number, uint64_t bits) {
  store_bits(const_cast<std::byte*>(to.address({0, number, 0})), to.type, bits, to.aligned);
}

// Copies between layouts, unless the call has met a fault, which it then reports.
struct copy_task {
  column from;
  column to;
  fault_channel fault;

  SAMEBITS_INLINE void operator()(int64_t number) const {
    if (fault.pending() == 0) {
      store_at(to, number, load_at(from, {0, number, 0}));
    } else if (number == 0) {
      fault.publish(0, to.type, 0);
    }
  }
};

// sums = a + b, unless the call has met a fault.
struct add_task {
  column a;
  column b;
  column sums;
  fault_channel fault;

  SAMEBITS_INLINE void operator()(int64_t number) const {
    if (fault.pending() != 0) return;
    store_at(sums, number, add_in_type(load_at(a, {0, number, 0}), load_at(b, {0, number, 0}), a.type).bits);
  }
};

// The index that offsets stand for.
struct keys_of_offsets_task {
  const int64_t* offsets;
  int64_t size;
  column keys;

  SAMEBITS_INLINE void operator()(int64_t slice) const {
    int64_t key = 0;
    SAMEBITS_NO_UNROLL
    for (int64_t span = size; span > 1; span -= span / 2)
      key += offsets[key + span / 2] <= slice ? span / 2 : 0;
    store_at(keys, slice, key);
  }
};

}  // namespace samebits::detail

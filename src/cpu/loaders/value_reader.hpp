// Reads a box of values, and turns them into their total's terms: float, double, int64_t, or a fold's
// uint64_t word. The values of products stay as they are, since each kind of table multiplies in its own way.
#pragma once

#include "cpu/loaders/element_box.hpp"

namespace samebits::detail::cpu {

// The type of the values that `take` gives.
dtype widened_type(const job& work);

// Float32 if that holds every value and weight of the job, and otherwise float64.
dtype real_type(const job& work);

// Up to a batch of elements in the type `real`: where they lie if they have that type, and otherwise in
// `copy`. An integer that float64 may lack becomes NaN, which leaves its bin open.
const void* as_reals(const void* from, dtype type, dtype real, int count, void* copy);

class value_reader {
 public:
  explicit value_reader(const job& work) : work_(work) {}

  // In the values' own type. The box names slices of the values.
  const void* read(const element_box& box, lookahead* ahead = nullptr) {
    return fetch(work_.terms.values, box, raw_, ahead);
  }

  // Lists the elements that the job skips, and returns their number.
  int list_skipped(const void* raw, int count, batch_buffer<std::uint16_t>& skipped) const;

  // Makes the terms. Some depend on an element's bin, which is `first_bin` plus its entry, or plus 0 if
  // `entries` is null. An entry from `entry_limit` on names no bin.
  const void* take(const void* raw, const element_box& box, int64_t first_bin, const uint32_t* entries,
                   uint32_t entry_limit);

  // The taken values, with 0 in place of those that are listed.
  const void* zeroed(const void* taken, int count, const batch_buffer<std::uint16_t>& listed,
                     int listed_count);

  // Whether the values stay where they are after the next read.
  bool is_lasting(const void* values) const { return values != raw_.data() && values != taken_.data(); }

 private:
  template <class T>
  T* taken() {
    return reinterpret_cast<T*>(taken_.data());
  }

  const void* take_pair_sums(const void* raw, const element_box& box);
  const void* take_limb_bits(const void* raw, int count);

  const job& work_;
  alignas(64) raw_buffer raw_;
  alignas(64) raw_buffer taken_;
};

}  // namespace samebits::detail::cpu

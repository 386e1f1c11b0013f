// Updates through an index that round nothing: writes, and integer adds that wrap.
#pragma once

#include "core/read_element.hpp"
#include "core/tasks/array_tasks.hpp"
#include "samebits/atomic.hpp"

namespace samebits::detail {

// The keys of a job that has an index, without the rest of the job.
struct index_reader {
  job_shape shape;
  column index;
  int64_t size;
  bool counts_from_end;
  // On a GPU, a bad index fails an assertion.
  bool asserts;

  SAMEBITS_INLINE int64_t key_at(const element_place& place) const {
    int64_t key = widen_integer(load_at(index, place), index.type);
    if (counts_from_end && key < 0) key += size;
    if (static_cast<uint64_t>(key) < static_cast<uint64_t>(size)) return key;
#ifdef __CUDA_ARCH__
    if (asserts) __assert_fail("index out of bounds", "samebits", 0, "write");
#endif
    return no_bin;
  }

  SAMEBITS_INLINE int64_t bin_of(const element_place& place, int64_t key) const {
    return (place.outer * size + key) * shape.inner + place.inner;
  }
};

// Finds the last element that names each bin. It is a hash table with open addressing, whose slots start as 0
// and hold the number of an element plus 1. A slot stays with the bin of the first element that takes it.
struct last_writers {
  // If whole slices share a key, an element here is a slice.
  index_reader keys;
  uint64_t* slots = nullptr;
  // 0 if every bin has a slot of its own. Otherwise there are 2^bits slots, at least two for each element.
  int bits = 0;

  // As a task, it enters one element.
  SAMEBITS_INLINE void operator()(int64_t number) const {
    const element_place place = place_of(keys.shape, number);
    const int64_t key = keys.key_at(place);
    if (key != no_bin) raise_word(slot_of(place, key, number), number + 1);
  }

  // Once all have been entered.
  SAMEBITS_INLINE bool is_last(element_place place, int64_t key) const {
    if (keys.shape.is_line()) place = {0, place.along, 0};
    const int64_t number = (place.outer * keys.shape.length + place.along) * keys.shape.inner + place.inner;
    return *slot_of(place, key, number) == static_cast<uint64_t>(number) + 1;
  }

 private:
  SAMEBITS_INLINE uint64_t* slot_of(const element_place& place, int64_t key, int64_t number) const {
    const int64_t bin = keys.bin_of(place, key);
    if (bits == 0) return slots + bin;
    // Fibonacci hashing.
    for (uint64_t at = static_cast<uint64_t>(bin) * 0x9E3779B97F4A7C15 >> (64 - bits);; ++at) {
      uint64_t* const slot = slots + (at & ((uint64_t{1} << bits) - 1));
      uint64_t held = peek_word(slot);
      if (held == 0) held = atomic_cas(slot, 0, number + 1);
      if (held == 0 || held == static_cast<uint64_t>(number) + 1) return slot;
      const element_place other = place_of(keys.shape, static_cast<int64_t>(held - 1));
      if (keys.bin_of(other, keys.key_at(other)) == bin) return slot;
    }
  }
};

// Each element updates the bin that it names.
struct update_task {
  enum class kind : std::uint8_t {
    fill,          // with `constant`
    copy_bin,      // from the same bin of `values`, which is shaped as `out` is
    write_any,     // where all the elements of a bin have one value
    write_last,    // the last element of each bin wins
    wrapping_add,  // of integers of 32 or 64 bits
  };

  kind what;
  index_reader keys;
  column values;
  column out;
  uint64_t constant = 0;
  // If the table has no slots, an element finds out whether it is last by reading the rest of its line.
  last_writers writers;

  SAMEBITS_INLINE void operator()(int64_t number) const {
    const element_place place = place_of(keys.shape, number);
    const int64_t key = keys.key_at(place);
    if (key == no_bin || (what == kind::write_last && !is_last(place, key))) return;
    const element_place bin{place.outer, key, place.inner};
    const uint64_t bits =
        what == kind::fill ? constant : load_at(values, what == kind::copy_bin ? bin : place);
    auto* const target = const_cast<std::byte*>(out.address(bin));
    if (what != kind::wrapping_add) return store_bits(target, out.type, bits, out.aligned);
    if (size_of(out.type) == 8) {
      atomic_add(reinterpret_cast<uint64_t*>(target), bits);
    } else {
      atomic_add(reinterpret_cast<uint32_t*>(target), static_cast<uint32_t>(bits));
    }
  }

 private:
  SAMEBITS_INLINE bool is_last(element_place place, int64_t key) const {
    if (writers.slots != nullptr) return writers.is_last(place, key);
    SAMEBITS_NO_UNROLL
    while (++place.along < keys.shape.length) {
      if (keys.key_at(place) == key) return false;
    }
    return true;
  }
};

// joint = earlier + key * step, for lines. It is negative where either is bad.
struct join_index_task {
  index_reader keys;
  column earlier;
  int64_t step;
  int64_t* joint;

  SAMEBITS_INLINE void operator()(int64_t number) const {
    const int64_t key = keys.key_at({0, number, 0});
    const auto before = earlier.present ? static_cast<int64_t>(load_at(earlier, {0, number, 0})) : 0;
    joint[number] = key == no_bin || before < 0 ? INT64_MIN : before + key * step;
  }
};

// The bins of PyTorch's histc, which scales and truncates. Its steps round alike, so that a value near an
// edge falls into the same bin. What lies outside gets the key `bins`.
template <class Real>
struct scaled_keys_task {
  column values;
  column keys;
  int64_t bins;
  Real low;
  Real high;
  // A power of two that keeps the steps from overflowing.
  Real shrink;

  SAMEBITS_INLINE void operator()(int64_t number) const {
    const uint64_t bits = load_at(values, {0, number, 0});
    Real x;
    if constexpr (sizeof(Real) == 8) {
      x = bit_cast<double>(bits);
    } else {
      x = widen_float(bits, values.type);
    }
    store_at(keys, number, x >= low && x <= high ? key_of(x) : bins);
  }

 private:
  SAMEBITS_INLINE int64_t key_of(Real x) const {
    if (low == high) return bins / 2;
    const Real scaled =
        (x * shrink - low * shrink) * static_cast<Real>(bins) / (high * shrink - low * shrink);
    return smaller(static_cast<int64_t>(scaled), bins - 1);
  }
};

}  // namespace samebits::detail

// Errors that the data causes. Any thread may meet one, so each call gathers them in one word, and every step
// that writes results first checks that the word is clear.
#pragma once

#include "samebits/dtype.hpp"

namespace samebits::detail {

// Of several faults in one call, the earliest kind wins, and within it the lowest position.
enum class fault_kind : std::uint8_t { edge_order = 1, bad_index, bad_gather, pair_overflow, total_overflow };

inline constexpr int fault_position_bits = 56;

// Inverted, so that zeroed memory means no fault and the greatest word is the first fault.
SAMEBITS_INLINE uint64_t fault_word(fault_kind kind, int64_t position) {
  return ~(uint64_t{static_cast<std::uint8_t>(kind)} << fault_position_bits |
           static_cast<uint64_t>(position));
}
SAMEBITS_INLINE fault_kind kind_of_fault(uint64_t word) {
  return static_cast<fault_kind>(~word >> fault_position_bits);
}
SAMEBITS_INLINE int64_t position_of_fault(uint64_t word) {
  return static_cast<int64_t>(~word & ((uint64_t{1} << fault_position_bits) - 1));
}

SAMEBITS_INLINE uint64_t peek_word(const uint64_t* word) {
#ifdef __CUDA_ARCH__
  return *static_cast<const volatile uint64_t*>(word);
#else
  return __atomic_load_n(word, __ATOMIC_RELAXED);
#endif
}

// An atomic maximum, which writes only to make the word greater.
SAMEBITS_INLINE void raise_word(uint64_t* word, uint64_t value) {
#ifdef __CUDA_ARCH__
  if (value > peek_word(word)) atomicMax(reinterpret_cast<unsigned long long*>(word), value);
#else
  uint64_t seen = peek_word(word);
  while (value > seen &&
         !__atomic_compare_exchange_n(word, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
#endif
}

// What the message needs. It lies in host memory that the device can write.
struct fault_report {
  // Reports are reused, each time by a higher owner. One is pending only for the owner that it names.
  uint64_t owner = 0;
  uint64_t word = 0;
  uint64_t bits = 0;
  int64_t limit = 0;
  dtype type = dtype::int64;
  // Names the last job that is known to have read all its inputs without a fault.
  uint64_t receipt = 0;
};

struct fault_channel {
  // In the back end's memory. Null in a job that is a whole call: the back end then brings its own.
  uint64_t* word = nullptr;
  fault_report* report = nullptr;
  uint64_t owner = 1;
  // On a GPU, publishing a fault also fails an assertion.
  bool asserts = false;

  SAMEBITS_INLINE void raise(fault_kind kind, int64_t position) const {
    raise_word(word, fault_word(kind, position));
  }

  SAMEBITS_INLINE uint64_t pending() const { return peek_word(word); }

  // For one thread, once no other can raise an earlier fault. An earlier report stands.
  SAMEBITS_INLINE void publish(uint64_t bits, dtype type, int64_t limit) const {
    if (report->owner < owner) *report = {owner, pending(), bits, limit, type};
#ifdef __CUDA_ARCH__
    if (asserts) __assert_fail("index out of bounds", "samebits", 0, "scatter");
#endif
  }
};

// Whether the elements gave no fault, so that results may be written. Totals that overflow are raised while
// other threads still write, but only into an interim array; the task that copies it out reports them.
SAMEBITS_INLINE bool allows_finishing(uint64_t word) {
  return word == 0 || kind_of_fault(word) == fault_kind::total_overflow;
}
SAMEBITS_INLINE bool may_finish(const fault_channel& fault) { return allows_finishing(fault.pending()); }

}  // namespace samebits::detail

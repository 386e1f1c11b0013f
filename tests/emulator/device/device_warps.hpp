// Barriers, and the functions that exchange values among the lanes of a warp.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>

#include "machine/fenced_memory.hpp"
#include "machine/thread.hpp"

// Each function takes its caller's line, so that a deadlock can be named by it.
#define SAMEBITS_CALLER ::samebits::emulator::place caller = ::samebits::emulator::place::current()

namespace samebits::emulator {

template <class T>
std::uint64_t word_of(T value) {
  static_assert(sizeof(T) <= sizeof(std::uint64_t));
  std::uint64_t word = 0;
  std::memcpy(&word, &value, sizeof(T));
  return word;
}

// A lane that takes no part gives poison, as its value is undefined.
template <class T>
T shuffle(unsigned mask, T value, unsigned source, place caller) {
  const meeting met = meet_lanes(warp_operation::shuffle, mask, word_of(value), caller);
  const std::uint64_t word =
      (met.lanes >> source & 1) != 0 ? met.values[source] : poison * 0x0101010101010101U;
  std::memcpy(static_cast<void*>(&value), &word, sizeof(T));
  return value;
}

inline unsigned lanes_with(const meeting& met, std::uint64_t value) {
  unsigned lanes = 0;
  for (int lane = 0; lane < warp_lanes; ++lane) lanes |= unsigned{met.values[lane] == value} << lane;
  return lanes & met.lanes;
}

template <class T, class Combine>
T reduce(unsigned mask, T value, Combine combine, place caller) {
  const meeting met = meet_lanes(warp_operation::reduce, mask, word_of(value), caller);
  const unsigned others = met.lanes & ~(1U << own_lane());
  for (int lane = 0; lane < warp_lanes; ++lane) {
    if ((others >> lane & 1) != 0) value = static_cast<T>(combine(value, static_cast<T>(met.values[lane])));
  }
  return value;
}

}  // namespace samebits::emulator

inline int __syncthreads_count(int vote, SAMEBITS_CALLER) {
  return wait_at(samebits::emulator::barrier::block, vote != 0, caller);
}
inline void __syncthreads(SAMEBITS_CALLER) { __syncthreads_count(0, caller); }
inline int __syncthreads_or(int vote, SAMEBITS_CALLER) { return __syncthreads_count(vote, caller) != 0; }
inline int __syncthreads_and(int vote, SAMEBITS_CALLER) {
  return __syncthreads_count(vote == 0, caller) == 0;
}

inline void __syncwarp(unsigned mask = ~0U, SAMEBITS_CALLER) {
  meet_lanes(samebits::emulator::warp_operation::sync, mask, 0, caller);
}

#define __activemask ::samebits::emulator::converged_lanes

template <class T>
T __shfl_sync(unsigned mask, T value, int source, SAMEBITS_CALLER) {
  return samebits::emulator::shuffle(mask, value, source & 31, caller);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance, SAMEBITS_CALLER) {
  return __shfl_sync(mask, value, samebits::emulator::own_lane() ^ distance, caller);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance, SAMEBITS_CALLER) {
  const unsigned lane = samebits::emulator::own_lane();
  return __shfl_sync(mask, value, lane >= distance ? lane - distance : lane, caller);
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned distance, SAMEBITS_CALLER) {
  const unsigned lane = samebits::emulator::own_lane();
  return __shfl_sync(mask, value, lane + distance < 32 ? lane + distance : lane, caller);
}

inline unsigned __ballot_sync(unsigned mask, int vote, SAMEBITS_CALLER) {
  return lanes_with(meet_lanes(samebits::emulator::warp_operation::vote, mask, vote != 0, caller), 1);
}
inline int __any_sync(unsigned mask, int vote, SAMEBITS_CALLER) {
  return __ballot_sync(mask, vote, caller) != 0;
}
inline int __all_sync(unsigned mask, int vote, SAMEBITS_CALLER) {
  return !__any_sync(mask, vote == 0, caller);
}

template <class T>
unsigned __match_any_sync(unsigned mask, T value, SAMEBITS_CALLER) {
  using namespace samebits::emulator;
  return lanes_with(meet_lanes(warp_operation::match, mask, word_of(value), caller), word_of(value));
}

template <class T>
unsigned __match_all_sync(unsigned mask, T value, int* all_same, SAMEBITS_CALLER) {
  using namespace samebits::emulator;
  const meeting met = meet_lanes(warp_operation::match, mask, word_of(value), caller);
  *all_same = lanes_with(met, word_of(value)) == met.lanes;
  return *all_same != 0 ? mask : 0;
}

template <class T>
T __reduce_add_sync(unsigned mask, T value, SAMEBITS_CALLER) {
  return samebits::emulator::reduce(mask, value, std::plus<unsigned>{}, caller);
}

template <class T>
T __reduce_min_sync(unsigned mask, T value, SAMEBITS_CALLER) {
  return samebits::emulator::reduce(mask, value, std::ranges::min, caller);
}

template <class T>
T __reduce_max_sync(unsigned mask, T value, SAMEBITS_CALLER) {
  return samebits::emulator::reduce(mask, value, std::ranges::max, caller);
}

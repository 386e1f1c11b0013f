// For `samebits check`, where one thread loads a value and another thread of its block stores the result. The
// first leaves a note of what it loaded in a hash table, where a later note may overwrite it. A lost note can
// hide a lost update, but cannot cause a false report.
#pragma once

#include "ptx/device/hardware.cuh"

namespace samebits::ptx {

// The first word is an address. The second has the value in its high half, and the author in its low half.
using note = ulonglong2;

static __device__ note notes[1 << 18];

// A hash of the launch, the block and the size of the value.
__device__ __forceinline__ uint32_t this_author(uint32_t bytes) {
  const uint32_t block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  return (launch_number() * 0x9E3779B1U + block) * 0x85EBCA77U + bytes;
}

// Neighbouring addresses have neighbouring notes, so that a warp's notes share memory requests.
__device__ __forceinline__ note& note_for(uint64_t address, uint32_t bytes) {
  return notes[(address / bytes + (this_author(bytes) >> 14)) % (sizeof notes / sizeof(note))];
}

__device__ __forceinline__ void leave_note(uint64_t address, uint32_t bytes, uint32_t value) {
  __stcg(&note_for(address, bytes), note{address, uint64_t{value} << 32 | this_author(bytes)});
}

// Whether a store has just replaced a value other than the one that this block loaded from the address.
__device__ __forceinline__ bool has_changed(uint64_t address, uint32_t bytes, uint32_t replaced) {
  const auto [noted, rest] = __ldcg(&note_for(address, bytes));
  return noted == address && static_cast<uint32_t>(rest) == this_author(bytes) && rest >> 32 != replaced;
}

}  // namespace samebits::ptx

// For `samebits check`, where one thread loads a value and another thread of its block stores the result. The
// first leaves a note of what it saw, in a table that forgets. A note that was forgotten can only hide a lost
// update.
#pragma once

#include "ptx/device/hardware.cuh"

namespace samebits::ptx {

// An address, and then its value above the note's author.
using note = ulonglong2;

static __device__ note notes[1 << 18];

// Stands for the launch, the block and the size of the value.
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

// Whether this block loaded another value from the address than the one that a store has just replaced.
__device__ __forceinline__ bool has_changed(uint64_t address, uint32_t bytes, uint32_t replaced) {
  const auto [noted, rest] = __ldcg(&note_for(address, bytes));
  return noted == address && static_cast<uint32_t>(rest) == this_author(bytes) && rest >> 32 != replaced;
}

}  // namespace samebits::ptx

// The functions that the rewriter pastes into other people's kernels. The build turns this file into PTX.
// Each runs in the thread that makes the access, and block.cuh says which ones every thread must call.
#include "ptx/device/add.cuh"
#include "ptx/device/block.cuh"
#include "ptx/device/notes.cuh"

using namespace samebits::ptx;

#define SAMEBITS_ONE_ADD(NAME, TYPE, COUNT, MAY_POOL)                                                        \
  __device__ void NAME(uint64_t sums, uint32_t slot_mask, uint32_t is_guarded, uint64_t address, uint32_t a, \
                       uint32_t b, uint32_t c, uint32_t d) {                                                 \
    add<format::TYPE, COUNT, MAY_POOL>({shadow(sums, slot_mask), is_guarded != 0}, address, {a, b, c, d});   \
  }
#define SAMEBITS_ADD(TYPE, COUNT)                                     \
  SAMEBITS_ONE_ADD(samebits_add_##TYPE##_##COUNT, TYPE, COUNT, false) \
  SAMEBITS_ONE_ADD(samebits_pool_##TYPE##_##COUNT, TYPE, COUNT, true)

extern "C" {

SAMEBITS_ADD(f16, 1)
SAMEBITS_ADD(f16, 2)
SAMEBITS_ADD(f16, 4)
SAMEBITS_ADD(f16, 8)
SAMEBITS_ADD(bf16, 1)
SAMEBITS_ADD(bf16, 2)
SAMEBITS_ADD(bf16, 4)
SAMEBITS_ADD(bf16, 8)
SAMEBITS_ADD(f32, 1)
SAMEBITS_ADD(f32, 2)
SAMEBITS_ADD(f32, 4)
SAMEBITS_ADD(f64, 1)

// These use no table, and so need no slot mask.
__device__ void samebits_mark(uint64_t sums, uint64_t address) { mark(shadow(sums, 0), address); }

__device__ void samebits_guard(uint64_t sums, uint64_t address, uint32_t bytes, uint32_t is_coherent) {
  guard(shadow(sums, 0), address, bytes, is_coherent != 0);
}

__device__ void samebits_enter_block(uint64_t sums) { enter_block(shadow(sums, 0)); }
__device__ uint64_t samebits_seated_address(const void* target, uint32_t bytes) {
  return seated_address(target, bytes);
}
__device__ void samebits_guard_in_block(uint64_t sums, const void* place, uint32_t bytes) {
  guard_in_block(shadow(sums, 0), place, bytes);
}
__device__ void samebits_settle_block(uint64_t sums, uint32_t formats) {
  settle_block(shadow(sums, 0), formats);
}
__device__ void samebits_leave_block(uint64_t sums, uint32_t formats) {
  leave_block(shadow(sums, 0), formats);
}

__device__ void samebits_leave_note(uint64_t address, uint32_t bytes, uint32_t value) {
  leave_note(address, bytes, value);
}
__device__ uint32_t samebits_has_changed(uint64_t address, uint32_t bytes, uint32_t replaced) {
  return has_changed(address, bytes, replaced);
}

// For `samebits check`: the hardware has no exchange of 1 or 2 bytes.
__device__ uint32_t samebits_exchange_narrow(void* place, uint32_t bytes, uint32_t value) {
  return static_cast<uint32_t>(update(place, bytes, [=](uint64_t) { return value; }));
}
}

// The kernels that follow a rewritten kernel on its stream. The build turns this file into PTX.
#include "ptx/device/settle.cuh"

namespace samebits::ptx {
namespace {

constexpr uint32_t warps = settle_block_threads / 32;

__device__ void report(const shadow& sums, uint32_t planes, launch_outcomes* outcomes, uint32_t planes_known,
                       bool is_strict) {
  const uint32_t troubles = sums.header()->troubles;
  sums.header()->troubles = 0;
  // A full shadow cannot tell how many planes the launch wanted, so it asks for three times as many.
  const uint32_t needed = ((troubles & shadow_was_full) != 0 ? 3 * sums.capacity() : planes) + 1;
  if (needed > planes_known) atomicMax(&outcomes->planes_needed, needed);
  if (troubles == 0) return;
  atomicAdd((troubles & target_was_seen) != 0 ? &outcomes->target_was_seen : &outcomes->shadow_was_full, 1);
  __threadfence_system();
  if (is_strict) __trap();
}

// A warp calls this for one plane. A page has several planes but is settled once, so only its oldest plane
// gives the page's entry, and the others give 0. The lanes also start to fetch the page's targets and words.
__device__ __forceinline__ uint64_t take_page(const shadow& sums, uint32_t plane, bool frees_planes) {
  const uint32_t lane = detail::lane_in_warp();
  const plane_link link = *sums.link(plane);
  if (frees_planes && lane == 0) *sums.plane_entry(link.slot) = 0;
  if (link.next != 0) return 0;
  const uint64_t entry = *sums.page_entry(link.page_slot);
  const page where = page::in_entry(entry);
  __syncwarp();
  if (lane == 0) {
    if (frees_planes) *sums.page_entry(link.page_slot) = 0;
    *sums.mark(where.address_of(0)) = 0;
  }
  if (is_in_a_seat(where.address_of(0))) return 0;

  // A plane that was kept from an earlier launch may be for freed memory, which must not be prefetched.
  if (plane > kept_planes)
    detail::prefetch_to_l2(reinterpret_cast<const void*>(where.address_of(lane * (page_targets / 32))));
  for (uint32_t next = entry & most_planes; next != 0; next = sums.link(next)->next) {
    detail::prefetch_to_l2(sums.word(sums.place_of(next), lane * (page_targets / 32)));
  }
  return entry;
}

template <format Type>
__device__ __forceinline__ void settle_page(const shadow& sums, uint64_t entry) {
  settle_target<false>(sums, {page::in_entry(entry).number, Type}, entry & most_planes, threadIdx.x);
}

}  // namespace

// Rounds a shadow's totals into their targets, and empties it. A block takes up to 8 planes at a time. Each
// warp looks up the page of one plane. The block then goes through those pages, and a thread settles one
// target of each.
extern "C" __global__ void __launch_bounds__(settle_block_threads, settle_blocks_per_multiprocessor)
    samebits_settle(uint64_t shadow_address, launch_outcomes* outcomes, uint32_t planes_known,
                    uint32_t is_strict) {
  __shared__ uint64_t entries[warps];
  // No node can be removed from a CUDA graph that allocates memory, so there this may run without a shadow.
  if (shadow_address == 0) return;
  const shadow sums(shadow_address);
  const uint32_t planes = min(sums.header()->planes_taken, sums.capacity());
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0)
    report(sums, planes, outcomes, planes_known, is_strict != 0);

  const bool frees_planes = planes > kept_planes;
  const uint32_t batch = min(detail::divide_up(planes, gridDim.x), warps);
  const uint32_t warp = threadIdx.x / 32;
  for (uint32_t first = blockIdx.x * batch + 1; first <= planes; first += gridDim.x * batch) {
    const uint64_t found =
        warp < batch && first + warp <= planes ? take_page(sums, first + warp, frees_planes) : 0;
    if (detail::lane_in_warp() == 0) entries[warp] = found;
    __syncthreads();
    SAMEBITS_NO_UNROLL
    for (uint32_t at = 0; at < batch; ++at) {
      const uint64_t entry = entries[at];
      if (entry == 0) continue;
      const format type = page::in_entry(entry).type;
      if (type == format::f32) settle_page<format::f32>(sums, entry);
      if (type == format::f64) settle_page<format::f64>(sums, entry);
      if (type == format::f16) settle_page<format::f16>(sums, entry);
      if (type == format::bf16) settle_page<format::bf16>(sums, entry);
    }
    __syncthreads();
  }

  // Every thread has read the count of planes before the last block resets it.
  __syncthreads();
  if (frees_planes && threadIdx.x == 0 &&
      atomicInc(&sums.header()->blocks_settled, gridDim.x - 1) == gridDim.x - 1) {
    sums.header()->planes_taken = 0;
  }
}

// For `samebits check`, in one block. A thread takes a watched line at a time, and moves its count to the
// host. The host has two totals for each line: how many launches counted anything, and the sum of their
// counts.
extern "C" __global__ void samebits_collect(unsigned long long* counts, unsigned long long* totals,
                                            uint32_t length) {
  for (uint32_t at = threadIdx.x; at < length; at += blockDim.x) {
    const unsigned long long count = atomicExch(counts + at, 0);
    if (count == 0) continue;
    atomicAdd(totals + 2 * at, 1);
    atomicAdd(totals + 2 * at + 1, count);
  }
}

}  // namespace samebits::ptx

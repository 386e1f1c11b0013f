// The kernels that follow a rewritten kernel on its stream. The build turns this file into PTX.
#include "ptx/device/settle.cuh"

namespace samebits::ptx {
namespace {

constexpr uint32_t warps = settle_block_threads / 32;

__device__ void report(const shadow& sums, uint32_t planes, launch_outcomes* outcomes, uint32_t planes_known,
                       bool is_strict) {
  const uint32_t troubles = sums.header()->troubles;
  sums.header()->troubles = 0;
  // Nobody knows how much more a full shadow would have taken.
  const uint32_t needed = ((troubles & shadow_was_full) != 0 ? 3 * sums.capacity() : planes) + 1;
  if (needed > planes_known) atomicMax(&outcomes->planes_needed, needed);
  if (troubles == 0) return;
  atomicAdd((troubles & target_was_seen) != 0 ? &outcomes->target_was_seen : &outcomes->shadow_was_full, 1);
  __threadfence_system();
  if (is_strict) __trap();
}

// The first plane of each page stands for the page. This returns the page's entry for it, and 0 for other
// planes.
__device__ __forceinline__ uint64_t take_page(const shadow& sums, uint32_t plane, bool frees_planes) {
  const uint32_t lane = lane_number();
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

  // A plane that was kept may belong to memory that has been freed since.
  if (plane > kept_planes) prefetch(where.address_of(lane * (page_targets / 32)));
  for (uint32_t next = entry & most_planes; next != 0; next = sums.link(next)->next) {
    prefetch(reinterpret_cast<uint64_t>(sums.word(sums.place_of(next), lane * (page_targets / 32))));
  }
  return entry;
}

template <format Type>
__device__ __forceinline__ void settle_page(const shadow& sums, uint64_t entry) {
  settle_target<false>(sums, {page::in_entry(entry).number, Type}, entry & most_planes, threadIdx.x);
}

}  // namespace

// A block takes a batch of planes. Each warp looks one of them up, and starts to fetch its page. The block
// then settles the pages one by one, with a thread for each target.
extern "C" __global__ void __launch_bounds__(settle_block_threads, settle_blocks_per_multiprocessor)
    samebits_settle(uint64_t shadow_address, launch_outcomes* outcomes, uint32_t planes_known,
                    uint32_t is_strict) {
  __shared__ uint64_t entries[warps];
  // A graph that allocates memory cannot lose a node, so this may be left in one with nothing to do.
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
    if (lane_number() == 0) entries[warp] = found;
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

// For `samebits check`. A thread moves the count of one watched line to the host, which keeps two totals for
// each: the launches that counted anything, and what they counted.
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

// An accumulator's batches, one after another. Each starts with the kernel that reads it, and tells the host
// as soon as its indices are known to be good, so that the next is on its way while this one is merged.
#include <atomic>
#include <chrono>
#include <utility>

#include "cuda/backend.hpp"
#include "cuda/strategies.hpp"
#include "cuda/totals/block_totals.cuh"

namespace samebits::detail::cuda {
namespace {

static_assert(2 * sizeof(job_header) <= scratch_layout{}.bytes);

// Reports are reused, so no two jobs in the process may share a receipt.
std::atomic<uint64_t> last_receipt{0};

// Beside a job this long, an ordinary wait costs little.
constexpr std::chrono::milliseconds longest_watch{1};

template <class T>
__device__ __forceinline__ T take(T& word) {
  const T taken = word;
  word = 0;
  return taken;
}

// Adds a batch's totals to the accumulator's, unless it met a fault, and leaves zeros. The next batch is
// waiting, so each limb has a thread of its own, and each bin one more for its count, flags and fold.
__global__ void move_totals(const __grid_constant__ job work, bin_table from, job_header* next_header) {
  const bin_table& to = work.finish.table;
  const auto [limb, bin] = divide(blockIdx.x * blockDim.x + threadIdx.x, from.bins);
  follow_earlier_kernels();
  if (limb < from.window.count) {
    const int32_t amount = take(from.span(bin)[limb]);
    if (is_faultless(work)) deposit(static_cast<int>(limb), int64_t{amount}, atomic_span{to.span(bin)});
  } else if (limb == from.window.count) {
    const uint32_t flags = from.flags != nullptr ? take(from.flags[bin]) : 0;
    const uint64_t count = from.counts != nullptr ? take(from.counts[bin]) : 0;
    const uint64_t word = from.words != nullptr ? take(from.words[bin]) : 0;
    if (bin == 0) *next_header = {};
    if (!is_faultless(work)) return;
    if (flags != 0) to.flags[bin] |= flags;
    if (count != 0) atomic_add_64(to.counts + bin, count);
    if (word != 0) atomic_fold(work.total.code.how, to.words + bin, word);
  }
}

}  // namespace

void empty_kept_table(const pass& current, const bin_table& table) {
  launch_next(current.on, move_totals, over_items(table.bins * (table.window.count + 1), 1024), current.work,
              table, current.turn.next_header);
}

void run_in_kept_scratch(const queue& on, job& work, const gpu_plan& plan, kept_scratch& kept) {
  // If a launch fails, the memory may not be zero again, so it is handed back only at the end.
  kept_scratch held = std::exchange(kept, {});
  if (held.bytes < plan.scratch_bytes) {
    held = {on.allocate(plan.scratch_bytes), plan.scratch_bytes};
    on.zero(held.memory.get(), held.bytes);
  }
  held.receipt = work.keys.kind == key_kind::index && !work.keys.drop_bad ? ++last_receipt : 0;
  auto* const headers = static_cast<job_header*>(held.memory.get());
  const scratch_turn turn{headers + held.jobs_run % 2, headers + (held.jobs_run + 1) % 2, held.receipt};
  if (work.finish.fault.word == nullptr) work.finish.fault.word = &turn.header->fault_word;
  run_private_bins({on, work, plan, static_cast<std::byte*>(held.memory.get()), 0, work.bins(), turn});
  ++held.jobs_run;
  kept = std::move(held);
}

bool receipt_comes_soon(const fault_report& report, uint64_t receipt) {
  const auto deadline = std::chrono::steady_clock::now() + longest_watch;
  while (peek_word(&report.receipt) != receipt) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

}  // namespace samebits::detail::cuda

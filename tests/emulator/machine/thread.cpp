#include "machine/thread.hpp"

#include "machine/grid.hpp"
#include "machine/shared_variables.hpp"

uint3 threadIdx;
uint3 blockIdx;
dim3 blockDim;
dim3 gridDim;

namespace samebits::emulator {
namespace {

// A 32-bit shared address is an offset among the __shared__ variables, or this plus one into dynamic memory.
constexpr std::uint32_t dynamic_base = 1 << 24;

// An atomic that changes nothing may be a poll. Most are not, so a thread gives way only after this many.
constexpr unsigned idle_atomics_per_turn = 16;

}  // namespace

unsigned own_lane() { return block::running().lane(); }

void fail(const char* what, place where) { block::running().fail(what, where); }

int wait_at(barrier kind, bool vote, place where) {
  const launch_description& launch = grid::running().launch();
  if (kind == barrier::grid && !launch.is_cooperative)
    fail("a grid's barrier needs a cooperative launch", where);
  if (kind == barrier::cluster && launch.cluster_size == 1) kind = barrier::block;
  return block::running().wait_at(kind, vote, where);
}

meeting meet_lanes(warp_operation operation, unsigned mask, std::uint64_t value, place where) {
  return block::running().meet_lanes(operation, mask, value, where);
}

unsigned converged_lanes() { return block::running().converge_at(__builtin_return_address(0)); }

void let_others_run() { block::running().let_others_run(); }

void note_atomic(bool changed_memory) {
  static unsigned idle_atomics = 0;
  if (changed_memory) ++events;
  idle_atomics = changed_memory ? 0 : idle_atomics + 1;
  if (changed_memory || idle_atomics % idle_atomics_per_turn != 0) return;
  let_others_run();
}

unsigned char* dynamic_shared_begin() { return block::running().dynamic_shared().begin(); }
std::size_t dynamic_shared_size() { return block::running().dynamic_shared().size(); }

bool is_shared(const void* pointer) {
  return shared_variables::hold(pointer) || block::running().dynamic_shared().holds(pointer);
}

std::uint32_t shared_address_of(const void* pointer) {
  const auto* const bytes = static_cast<const unsigned char*>(pointer);
  return shared_variables::hold(pointer) ? bytes - shared_variables::begin()
                                         : dynamic_base + (bytes - dynamic_shared_begin());
}

std::uint32_t* shared_word_at(std::uint32_t address) {
  const bool is_dynamic = address - dynamic_base < dynamic_shared_size();
  if (address % sizeof(std::uint32_t) != 0 || (!is_dynamic && address >= shared_variables::size()))
    fail("a shared address is misaligned or out of range");
  return reinterpret_cast<std::uint32_t*>(is_dynamic ? dynamic_shared_begin() + (address - dynamic_base)
                                                     : shared_variables::begin() + address);
}

unsigned cluster_size() { return grid::running().launch().cluster_size; }

void* in_block_of_cluster(void* own, unsigned rank) {
  if (rank >= cluster_size()) fail("the cluster has no block of that rank");
  if (cluster_size() == 1) return own;
  block& other = grid::running().block_of_cluster(rank);
  if (!other.has_started() || other.has_ended()) fail("that block of the cluster is not running");
  void* const found = other.counterpart_of(own);
  if (found == nullptr) fail("only shared memory has a counterpart in another block");
  return found;
}

void wait_for_earlier_kernels() { grid::running().wait_for_earlier_kernels(); }
void let_dependent_kernel_start() { grid::running().let_dependent_start(); }

}  // namespace samebits::emulator

// What the running thread can ask of the emulator. CUDA's built-in functions are written in these terms.
#pragma once

#include <vector_types.h>

#include <cstddef>
#include <cstdint>

// They are the running thread's.
extern uint3 threadIdx;
extern uint3 blockIdx;
extern dim3 blockDim;
extern dim3 gridDim;

namespace samebits::emulator {

// As a default argument, it is the caller's. clang-tidy 14 cannot parse std::source_location.
struct place {
  const char* file = "";
  int line = 0;

  static place current(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

inline constexpr int warp_lanes = 32;

unsigned own_lane();

// Ends the kernel with an error, as a fault on a GPU does.
[[noreturn]] void fail(const char* what, place where = place::current());

// Barriers. Threads that have returned are not waited for.

enum class barrier : std::uint8_t { block, cluster, grid };

// Returns how many threads of the block voted true.
int wait_at(barrier kind, bool vote, place where);

// Warps

// Lanes meet only if they ask for the same of these, with the same mask.
enum class warp_operation : std::uint8_t { sync, shuffle, vote, match, reduce };

struct meeting {
  unsigned lanes;
  // Only those of `lanes` mean anything.
  const std::uint64_t* values;
};

// Waits for the lanes of `mask`, and gives each the values that all have brought.
meeting meet_lanes(warp_operation operation, unsigned mask, std::uint64_t value, place where);

// The lanes that reach this call once the rest of the warp can go no further.
unsigned converged_lanes();

// Atomics. A thread is never interrupted, so one that polls memory must let the others run.

void let_others_run();
void note_atomic(bool changed_memory);

// Shared memory

unsigned char* dynamic_shared_begin();
std::size_t dynamic_shared_size();
bool is_shared(const void* pointer);
std::uint32_t shared_address_of(const void* pointer);
std::uint32_t* shared_word_at(std::uint32_t address);

// Clusters and programmatic dependent launch

unsigned cluster_size();
void* in_block_of_cluster(void* own, unsigned rank);
void wait_for_earlier_kernels();
void let_dependent_kernel_start();

}  // namespace samebits::emulator

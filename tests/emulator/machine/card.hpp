// The GPU that is imitated, and the order in which its threads run. The environment chooses both.
#pragma once

#include <cstdint>
#include <string_view>

namespace samebits::emulator {

struct card {
  std::string_view name;
  // The compute capability, as in sm_75.
  int architecture;
  int multiprocessors;
  int threads_per_multiprocessor;
  int blocks_per_multiprocessor;
  // The most that a block may opt in to.
  int shared_bytes_per_block;
  int shared_bytes_per_multiprocessor;
  int cache_bytes;
  // How many times slower float64 is than float32.
  int float64_slowdown;
  bool has_memory_pools;

  bool has_clusters() const { return architecture >= 90; }
};

inline constexpr int kib = 1 << 10;
inline constexpr int mib = 1 << 20;

// The T4 is one that a virtual machine shares, and so lacks memory pools.
inline constexpr card cards[] = {{"t4", 75, 40, 1024, 16, 64 * kib, 64 * kib, 4 * mib, 32, false},
                                 {"rtx4090", 89, 128, 1536, 24, 99 * kib, 100 * kib, 72 * mib, 64, true},
                                 {"h100", 90, 132, 2048, 32, 227 * kib, 228 * kib, 50 * mib, 2, true}};

// Less than any real card has, so that the host can hold it.
inline constexpr std::int64_t memory_bytes = std::int64_t{2} << 30;

// SAMEBITS_EMULATED_GPU is t4, rtx4090 or h100, which is the default. Kernels that fill the GPU run sooner if
// SAMEBITS_EMULATED_MULTIPROCESSORS gives it only a few.
const card& chosen_card();

// Asked once for each grid and for each block. In reverse, the last block of a grid runs first, or the last
// warp of a block and the last lane of a warp. SAMEBITS_EMULATED_ORDER is forward, reverse or mixed, which is
// the default: a coin then decides, and falls the same way in every run of a program.
bool next_runs_in_reverse();

}  // namespace samebits::emulator

// How this library reports. It counts in files that are mapped into memory, and so does the GPU. Nothing
// needs to be written at exit, and a process that is killed has still reported.
//
// A file NAME is an array of 64-bit cells. NAME.meanings has a line of JSON for each use of a cell: its
// "cell" number, and a finding's "name", "result", "line" and "reason". The finding gains the cell's value
// times "calls" in calls, and times "lost" in lost updates. A line with no result counts launches that gave
// no finding.
#pragma once

#include <cuda.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

namespace samebits::driver {

using cell = unsigned long long;

inline void count_in(cell* counter, cell times = 1) {
  std::atomic_ref(*counter).fetch_add(times, std::memory_order_relaxed);
}

namespace result {
inline constexpr const char* exact = "exact";
inline constexpr const char* may_vary = "may vary";
inline constexpr const char* not_examined = "not examined";
inline constexpr const char* lost_updates = "lost updates";
}  // namespace result

struct meaning {
  std::string name;
  const char* result = nullptr;
  std::string line;
  std::string reason;
  int calls = 1;
  int lost = 0;
};

// A GPU's view of a file ends with its context, so each context has files of its own.
class counters {
 public:
  // Neighbouring cells that hold 0.
  cell* take(std::size_t count);
  void explain(const cell* counter, const meaning& what);
  cell* take_for(const meaning& what);

  // In the current context. Throws driver_error.
  CUdeviceptr address_on_gpu(const cell* counter);

 private:
  struct file {
    std::string path;
    cell* cells;
    std::size_t length;
    std::size_t taken = 0;
    CUdeviceptr on_gpu = 0;
  };

  file& file_of(const cell* counter);

  std::mutex lock_;
  std::vector<file> files_;
};

// Tells the user now, and makes `samebits run --strict` fail even if the program does not.
void report_refusal(const meaning& what);

}  // namespace samebits::driver

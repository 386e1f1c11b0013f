#include "demo.hpp"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "module.hpp"
#include "samebits/error.hpp"

namespace samebits::python {
namespace {

namespace nb = nanobind;

template <class T>
using host_vector = nb::ndarray<T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// A plain += is a load, an add and a store. Relaxed accesses are those very instructions, and unlike a data
// race they leave the compiler no right to keep the cell in a register.
template <class T>
void add(T& cell, T amount, bool atomic) {
  const std::atomic_ref<T> shared(cell);
  if (atomic) {
    shared.fetch_add(amount, std::memory_order_relaxed);
  } else {
    shared.store(shared.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
  }
}

double race_on_threads(const race& job, std::size_t thread_count) {
  const auto update = [&](std::size_t thread) {
    const std::size_t size = job.keys.size();
    for (std::size_t at = size * thread / thread_count; at < size * (thread + 1) / thread_count; ++at) {
      add(job.counts[job.keys[at]], 1U, job.atomic);
      add(job.sums[job.keys[at]], job.values[at], job.atomic);
    }
  };
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::jthread> threads;
  for (std::size_t thread = 0; thread < thread_count; ++thread) threads.emplace_back(update, thread);
  threads.clear();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// No threads means the GPU.
double run_race(const host_vector<const std::int32_t>& keys, const host_vector<const float>& values,
                const host_vector<std::uint32_t>& counts, const host_vector<float>& sums, bool atomic,
                std::size_t threads) {
  const race job{{keys.data(), keys.size()},
                 {values.data(), values.size()},
                 {counts.data(), counts.size()},
                 {sums.data(), sums.size()},
                 atomic};
  const auto names_a_bin = [&](std::int32_t key) { return static_cast<std::size_t>(key) < counts.size(); };
  if (keys.size() != values.size() || counts.size() != sums.size() ||
      !std::ranges::all_of(job.keys, names_a_bin)) {
    throw value_error("a race needs a value and a bin for each key");
  }
  const released_gil unlocked;
  if (threads > 0) return race_on_threads(job, threads);
#ifdef SAMEBITS_DEMO_ON_GPU
  return race_on_gpu(job);
#else
  throw value_error("this build has no CUDA");
#endif
}

}  // namespace

void bind_demo(nb::module_& module) { module.def("run_race", run_race); }

}  // namespace samebits::python

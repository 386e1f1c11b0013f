// Many threads each add one to a counter: with a plain ++, which loses updates, and with an atomic.
// The plain ++ is a data race on purpose, and sanitizers will say so.
#include <samebits/atomic.hpp>

#include "support.hpp"

struct counters {
  int plain;
  int atomic;
};

SAMEBITS_HOST_DEVICE void count_once(counters* both) {
  ++both->plain;
  samebits::atomic_add(&both->atomic, 1);
}

void print(const char* title, const counters& both, int updates) {
  std::printf("%s\n  plain ++   counted %d of %d\n", title, both.plain, updates);
  std::printf("  atomic_add counted %d of %d\n", both.atomic, updates);
}

#ifdef __CUDACC__

__global__ void count_threads(counters* both) { count_once(both); }

void on_gpu() {
  const auto both = example::managed_zeros<counters>(1);
  count_threads<<<1000, 1000>>>(both.get());
  example::wait_for_gpu();
  print("GPU", both[0], 1000 * 1000);
}

#endif

int main() {
  constexpr int threads = 4;
  constexpr int turns = 250000;
  counters both{};
  example::run_threads(threads, [&](int) {
    for (int turn = 0; turn < turns; ++turn) count_once(&both);
  });
  print("Host threads", both, threads * turns);
  if (example::find_gpu()) {
#ifdef __CUDACC__
    on_gpu();
#endif
  }
}

// A 10-bin histogram of 32 values, counted twice: with a plain ++, which loses updates, and with atomics.
// The plain ++ is a data race on purpose, and sanitizers will say so.
#include <samebits/atomic.hpp>

#include "support.hpp"

constexpr int value_count = 32;
constexpr int bin_count = 10;

struct histograms {
  int values[value_count];
  int plain[bin_count];
  int atomic[bin_count];
};

void draw_values(histograms& data) {
  std::srand(1);
  for (int& value : data.values) value = std::rand() % bin_count;
}

void print_row(const char* label, const int (&bins)[bin_count]) {
  int total = 0;
  std::printf("  %-10s", label);
  for (const int count : bins) {
    std::printf(" %d", count);
    total += count;
  }
  std::printf("   counted %d of %d\n", total, value_count);
}

void print(const char* title, const histograms& data) {
  std::puts(title);
  print_row("plain ++", data.plain);
  print_row("atomic_add", data.atomic);
}

void on_host_threads() {
  constexpr int threads = 8;
  histograms data{};
  draw_values(data);
  example::run_threads(threads, [&](int thread) {
    for (int i = thread; i < value_count; i += threads) {
      // A ++ is a read and then a write. The yield invites another thread in between, as a warp does anyway.
      const int count = data.plain[data.values[i]];
      std::this_thread::yield();
      data.plain[data.values[i]] = count + 1;

      samebits::atomic_add(&data.atomic[data.values[i]], 1);
    }
  });
  print("Host threads", data);
}

#ifdef __CUDACC__

__global__ void count_both_ways(histograms* data) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < value_count; i += gridDim.x * blockDim.x) {
    ++data->plain[data->values[i]];
    samebits::atomic_add(&data->atomic[data->values[i]], 1);
  }
}

void on_gpu() {
  const auto data = example::managed_zeros<histograms>(1);
  draw_values(data[0]);
  count_both_ways<<<2, 8>>>(data.get());
  example::wait_for_gpu();
  print("GPU", data[0]);
}

#endif

int main() {
  on_host_threads();
  if (example::find_gpu()) {
#ifdef __CUDACC__
    on_gpu();
#endif
  }
}

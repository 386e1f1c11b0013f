// Adds two vectors, A[i] = i and B[i] = 2i, and sums the result into one variable: first a float, then an
// exact<float>. Usage: vector_sum [N]. With N = 33554432 the float is wrong, and slow as well.
#include <charconv>
#include <chrono>
#include <string_view>

#include <samebits/exact.hpp>

#include "support.hpp"

using samebits::exact;

template <class Work>
double milliseconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

void print(const char* label, float total, double time) {
  std::printf("  %-14s total %.0f in %.3f ms\n", label, total, time);
}

void fill(float* a, float* b, int n) {
  for (int i = 0; i < n; ++i) {
    a[i] = static_cast<float>(i);
    b[i] = 2 * a[i];
  }
}

void on_host_threads(int n) {
  constexpr int threads = 4;
  std::vector<float> a(n);
  std::vector<float> b(n);
  std::vector<float> c(n);
  fill(a.data(), b.data(), n);
  const auto sum_into = [&](auto* total) {
    example::run_threads(threads, [&](int thread) {
      for (int i = thread; i < n; i += threads) {
        c[i] = a[i] + b[i];
        samebits::atomic_add(total, c[i]);
      }
    });
  };
  float plain = 0;
  exact<float> cell{};
  const double plain_time = milliseconds([&] { sum_into(&plain); });
  const double exact_time = milliseconds([&] { sum_into(&cell); });
  std::puts("Host threads");
  print("float", plain, plain_time);
  print("exact<float>", cell.value(), exact_time);
}

#ifdef __CUDACC__

__global__ void vector_add(const float* a, const float* b, float* c, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}

__global__ void sum_rounding(const float* c, float* total, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(total, c[i]);
}

__global__ void sum_exactly(const float* c, exact<float>* total, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) samebits::atomic_add(total, c[i]);
}

void on_gpu(int n) {
  constexpr int threads = 256;
  const int blocks = (n + threads - 1) / threads;
  const auto a = example::managed_zeros<float>(n);
  const auto b = example::managed_zeros<float>(n);
  const auto c = example::managed_zeros<float>(n);
  const auto plain = example::managed_zeros<float>(1);
  const auto cell = example::managed_zeros<exact<float>>(1);
  fill(a.get(), b.get(), n);
  vector_add<<<blocks, threads>>>(a.get(), b.get(), c.get(), n);

  const auto time_sum = [&](auto* kernel, auto* total) {
    // A warm-up, so that loading the kernel and placing the memory are not timed.
    kernel<<<blocks, threads>>>(c.get(), total, n);
    example::check(cudaMemset(total, 0, sizeof *total));
    example::wait_for_gpu();
    return milliseconds([&] {
      kernel<<<blocks, threads>>>(c.get(), total, n);
      example::wait_for_gpu();
    });
  };
  const double plain_time = time_sum(sum_rounding, plain.get());
  const double exact_time = time_sum(sum_exactly, cell.get());
  std::puts("GPU");
  print("atomicAdd", plain[0], plain_time);
  print("exact<float>", cell[0].value(), exact_time);
}

#endif

int main(int argc, char** argv) {
  constexpr int largest_n = 1 << 30;
  const std::string_view text = argc > 1 ? argv[1] : "32";
  int n = 0;
  const char* const end = text.data() + text.size();
  if (argc > 2 || std::from_chars(text.data(), end, n).ptr != end || n < 1 || n > largest_n) {
    std::fprintf(stderr, "usage: vector_sum [N], where N is a whole number from 1 to %d\n", largest_n);
    return 2;
  }
  on_host_threads(n);
  if (example::find_gpu()) {
#ifdef __CUDACC__
    on_gpu(n);
#endif
  }
}

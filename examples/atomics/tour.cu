// The eleven classic operations. For each, 64 threads numbered t = 0..63 update a variable that starts at 10.
#include <samebits/atomic.hpp>

#include "support.hpp"

constexpr int threads = 64;
constexpr int operation_count = 11;

const char* const calls[operation_count] = {
    "atomic_add(x, 10)",        "atomic_sub(x, 10)",          "atomic_exch(x, t)",
    "atomic_min(x, t)",         "atomic_max(x, t)",           "atomic_inc(x, 16)",
    "atomic_dec(x, 136)",       "atomic_cas(x, 10, 100 + t)", "atomic_and(x, 4 * t + 3)",
    "atomic_or(x, 1 << t % 8)", "atomic_xor(x, t + 1)"};

struct variables {
  int x[operation_count];
};

SAMEBITS_HOST_DEVICE void start_at_ten(variables& all) {
  for (int& x : all.x) x = 10;
}

// The same calls serve host threads and kernels.
SAMEBITS_HOST_DEVICE void update(variables& all, int t) {
  samebits::atomic_add(&all.x[0], 10);
  samebits::atomic_sub(&all.x[1], 10);
  samebits::atomic_exch(&all.x[2], t);
  samebits::atomic_min(&all.x[3], t);
  samebits::atomic_max(&all.x[4], t);
  samebits::atomic_inc(&all.x[5], 16);
  samebits::atomic_dec(&all.x[6], 136);
  samebits::atomic_cas(&all.x[7], 10, 100 + t);
  samebits::atomic_and(&all.x[8], 4 * t + 3);
  samebits::atomic_or(&all.x[9], 1 << t % 8);
  samebits::atomic_xor(&all.x[10], t + 1);
}

void print(const char* title, const variables& all) {
  std::puts(title);
  for (int i = 0; i < operation_count; ++i) std::printf("  %-27s leaves %d\n", calls[i], all.x[i]);
}

#ifdef __CUDACC__

__global__ void in_global_memory(variables* all) { update(*all, blockIdx.x * blockDim.x + threadIdx.x); }

__global__ void in_shared_memory(variables* result) {
  __shared__ variables all;
  if (threadIdx.x == 0) start_at_ten(all);
  __syncthreads();
  update(all, threadIdx.x);
  __syncthreads();
  if (threadIdx.x == 0) *result = all;
}

void on_gpu() {
  const auto results = example::managed_zeros<variables>(2);
  start_at_ten(results[0]);
  in_global_memory<<<2, threads / 2>>>(&results[0]);
  in_shared_memory<<<1, threads>>>(&results[1]);
  example::wait_for_gpu();
  print("GPU, global memory", results[0]);
  print("GPU, shared memory", results[1]);
}

#endif

int main() {
  std::puts("atomic_exch keeps the last thread's value and atomic_cas the first's; the rest never vary.");
  variables all{};
  start_at_ten(all);
  example::run_threads(threads, [&](int t) { update(all, t); });
  print("Host threads", all);
  if (example::find_gpu()) {
#ifdef __CUDACC__
    on_gpu();
#endif
  }
}

// Kernels that lose updates, and kernels that only look as if they might. A counting case prints how many it
// lost.
#include <numeric>

#include "cases.cuh"

template <class T>
bool counts(void (*kernel)(const int*, T*), int blocks, int threads) {
  std::vector<int> keys;
  for (int at = 0; at < blocks * threads; ++at) keys.push_back(at * 7 % 10);
  T* const bins = zeros<T>(16);
  kernel<<<blocks, threads>>>(uploaded(keys), bins);
  const std::vector<T> found = downloaded(bins, 16);
  const double counted = std::accumulate(found.begin(), found.end(), 0.0);
  std::printf("lost %.0f\n", blocks * threads - counted);
  return counted == blocks * threads;
}

#define HISTOGRAM(NAME, T, BLOCKS, THREADS)                                                   \
  extern "C" __global__ void NAME(const int* keys, T* bins) { bins[keys[thread_index()]]++; } \
  CASE(NAME) { return counts(NAME, BLOCKS, THREADS); }

HISTOGRAM(one_warp, int, 1, 32)
HISTOGRAM(bytes, unsigned char, 1, 32)
HISTOGRAM(shorts, short, 1, 32)
HISTOGRAM(longs, long long, 1, 32)
HISTOGRAM(floats, float, 1, 32)
HISTOGRAM(between_blocks, int, 4096, 1)

extern "C" __global__ void in_shared_memory(const int* keys, int* bins) {
  __shared__ int own[10];
  if (threadIdx.x < 10) own[threadIdx.x] = 0;
  __syncthreads();
  own[keys[threadIdx.x]]++;
  __syncthreads();
  if (threadIdx.x < 10) atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}
CASE(in_shared_memory) { return counts(in_shared_memory, 1, 32); }

extern "C" __global__ void vectors(const int* keys, float* bins) {
  float4& bin = reinterpret_cast<float4*>(bins)[keys[thread_index()] % 4];
  const float4 old = bin;
  bin = {old.x + 0.25F, old.y + 0.25F, old.z + 0.25F, old.w + 0.25F};
}
CASE(vectors) { return counts(vectors, 1, 32); }

extern "C" __global__ void running_maximum(const int* values, int* most) {
  if (values[thread_index()] > *most) *most = values[thread_index()];
}

CASE(running_maximum) {
  std::vector<int> values(32);
  std::iota(values.begin(), values.end(), 1);
  int* const most = zeros<int>(1);
  running_maximum<<<1, 32>>>(uploaded(values), most);
  return holds(most, {32});
}

// Each block copies the bins to shared memory, counts there, and copies them back over the other blocks'
// counts.
extern "C" __global__ void written_back(const int* keys, int* bins) {
  __shared__ int own[10];
  if (threadIdx.x < 10) own[threadIdx.x] = bins[threadIdx.x];
  __syncthreads();
  atomicAdd(&own[keys[thread_index()]], 1);
  __syncthreads();
  if (threadIdx.x < 10) bins[threadIdx.x] = own[threadIdx.x];
}
CASE(written_back) { return counts(written_back, 1024, 32); }

// Values pass to another thread, and every thread stores the same first one.
extern "C" __global__ void reversed_in_place(int* values) {
  __shared__ int tile[256];
  tile[threadIdx.x] = values[thread_index()];
  __syncthreads();
  values[thread_index()] = tile[255 - threadIdx.x];
  values[blockIdx.x * 256] = tile[255];
}

CASE(reversed_in_place) {
  std::vector<int> values(1 << 20);
  std::iota(values.begin(), values.end(), 0);
  int* const copy = uploaded(values);
  for (int turn = 0; turn < 2; ++turn) reversed_in_place<<<1 << 12, 256>>>(copy);
  return holds(copy, values);
}

extern "C" __global__ void own_element(int* values) {
  for (int turn = 0; turn < 3; ++turn) static_cast<volatile int*>(values)[thread_index()] += 2;
}

CASE(own_element) {
  int* const values = zeros<int>(1 << 16);
  own_element<<<256, 256>>>(values);
  return holds(values, std::vector<int>(1 << 16, 6));
}

extern "C" __global__ void own_byte(unsigned char* values) { values[thread_index()]++; }

CASE(own_byte) {
  unsigned char* const values = zeros<unsigned char>(1 << 16);
  own_byte<<<256, 256>>>(values);
  return holds(values, std::vector<unsigned char>(1 << 16, 1));
}

extern "C" __global__ void with_barriers(const int* keys, int* bins) {
  for (unsigned turn = 0; turn < blockDim.x; ++turn) {
    if (turn == threadIdx.x) bins[keys[threadIdx.x]]++;
    __syncthreads();
  }
}
CASE(with_barriers) { return counts(with_barriers, 1, 128); }

extern "C" __global__ void tree_sum(const int*, int* bins) {
  __shared__ int sums[256];
  sums[threadIdx.x] = 1;
  for (unsigned half = 128; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(bins, sums[0]);
}
CASE(tree_sum) { return counts(tree_sum, 64, 256); }

__device__ int lock;

extern "C" __global__ void with_a_lock(const int* keys, int* bins) {
  while (atomicCAS(&lock, 0, 1) != 0) continue;
  __threadfence();
  static_cast<volatile int*>(bins)[keys[thread_index()]] += 1;
  __threadfence();
  atomicExch(&lock, 0);
}
CASE(with_a_lock) { return counts(with_a_lock, 16, 32); }

extern "C" __global__ void same_flag(int* flag) {
  if (*flag == 0) *flag = 1;
}

CASE(same_flag) {
  int* const flag = zeros<int>(1);
  same_flag<<<64, 256>>>(flag);
  return holds(flag, {1});
}

extern "C" __global__ void integer_atomics(const int* keys, int* bins) {
  atomicAdd(&bins[keys[thread_index()]], 1);
}
CASE(integer_atomics) { return counts(integer_atomics, 64, 256); }

extern "C" __global__ void float_atomics(const int* keys, float* bins) {
  atomicAdd(&bins[keys[thread_index()]], 1.0F);
}
CASE(float_atomics) { return counts(float_atomics, 64, 256); }

extern "C" __global__ void tickets(int* length, int* queue) {
  queue[atomicAdd(length, 1)] = static_cast<int>(thread_index());
}

CASE(tickets) {
  int* const length = zeros<int>(1);
  tickets<<<4, 256>>>(length, zeros<int>(1024));
  return holds(length, {1024});
}

// Kernels whose adds cannot be put off. Their terms are small whole numbers, so the right answer is the same
// in any order.
#include <cooperative_groups.h>

#include "cases.cuh"

constexpr int blocks = 64;
constexpr int threads = 256;
constexpr float count = blocks * threads;

// The kernel adds to its first array, and must leave `expected` at the start of its second.
bool leaves(void (*kernel)(float*, float*), float expected) {
  float* arrays[] = {zeros<float>(blocks * threads), zeros<float>(blocks * threads)};
  void* arguments[] = {&arrays[0], &arrays[1]};
  OK(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(kernel), blocks, threads, arguments));
  return holds(arrays[1], {expected});
}

__device__ unsigned blocks_done;

extern "C" __global__ void last_block(float* total, float* result) {
  atomicAdd(total, 1.0F);
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0 && atomicInc(&blocks_done, blocks) == blocks - 1)
    *result = *static_cast<volatile float*>(total);
}
CASE(last_block) { return leaves(last_block, count); }

extern "C" __global__ void grid_barrier(float* total, float* result) {
  atomicAdd(total, 1.0F);
  cooperative_groups::this_grid().sync();
  if (thread_index() == 0) *result = *total;
}
CASE(grid_barrier) { return leaves(grid_barrier, count); }

extern "C" __global__ void reads_its_target(float* totals, float* result) {
  atomicAdd(&totals[blockIdx.x], 1.0F);
  __syncthreads();
  if (threadIdx.x == 0) result[blockIdx.x] = totals[blockIdx.x];
}
CASE(reads_its_target) { return leaves(reads_its_target, threads); }

extern "C" __global__ void overwrites_its_target(float*, float* totals) {
  atomicAdd(&totals[blockIdx.x], 1.0F);
  __syncthreads();
  if (threadIdx.x == 0) totals[blockIdx.x] = 5;
}
CASE(overwrites_its_target) { return leaves(overwrites_its_target, 5); }

extern "C" __global__ void uses_the_result(float* total, float* result) {
  if (atomicAdd(total, 1.0F) == count - 1) *result = count;
}
CASE(uses_the_result) { return leaves(uses_the_result, count); }

extern "C" __global__ void swaps_in_a_loop(float*, float* total) {
  int* const bits = reinterpret_cast<int*>(total);
  int seen = *bits;
  for (int old = ~seen; old != seen;) {
    old = seen;
    seen = atomicCAS(bits, old, __float_as_int(__int_as_float(old) + 1));
  }
}
CASE(swaps_in_a_loop) { return leaves(swaps_in_a_loop, count); }

extern "C" __global__ void reads_shared_in_a_warp(float*, float* result) {
  __shared__ float totals[threads / 32];
  if (threadIdx.x % 32 == 0) totals[threadIdx.x / 32] = 0;
  __syncwarp();
  atomicAdd(&totals[threadIdx.x / 32], 1.0F);
  __syncwarp();
  result[thread_index()] = totals[threadIdx.x / 32];
}
CASE(reads_shared_in_a_warp) { return leaves(reads_shared_in_a_warp, 32); }

__device__ __noinline__ void add_one(float* total) { atomicAdd(total, 1.0F); }
__device__ void (*adder)(float*) = add_one;

extern "C" __global__ void calls_through_a_pointer(float*, float* total) { adder(total); }
CASE(calls_through_a_pointer) { return leaves(calls_through_a_pointer, count); }

#if __CUDA_ARCH_LIST__ >= 900
extern "C" __global__ void adds_in_bulk(float*, float* totals) {
  __shared__ alignas(16) float terms[4];
  if (threadIdx.x != 0) return;
  for (float& term : terms) term = 1;
  const auto from = static_cast<unsigned>(__cvta_generic_to_shared(terms));
  asm volatile("fence.proxy.async;" ::: "memory");
  asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], 16;" ::"l"(totals),
               "r"(from));
  asm volatile("cp.async.bulk.commit_group;\ncp.async.bulk.wait_group 0;" ::: "memory");
}
CASE(adds_in_bulk) { return leaves(adds_in_bulk, blocks); }
#endif

// The code of these three is harmless. Only their launches show that they read their targets.
extern "C" __global__ void same_arguments(float* totals, const float* others, float* result) {
  atomicAdd(&totals[blockIdx.x], 1.0F);
  __syncthreads();
  result[blockIdx.x] = others[blockIdx.x];
}

CASE(same_arguments) {
  float* const totals = zeros<float>(blocks);
  float* const result = zeros<float>(blocks);
  same_arguments<<<blocks, threads>>>(totals, totals, result);
  return holds(result, std::vector<float>(blocks, threads));
}

extern "C" __global__ void overlapping_arguments(float* totals, const float* others, float* result,
                                                 int shift) {
  atomicAdd(&totals[blockIdx.x + shift], 1.0F);
  __syncthreads();
  result[blockIdx.x] = others[blockIdx.x];
}

CASE(overlapping_arguments) {
  float* const totals = zeros<float>(1000 + blocks);
  float* const result = zeros<float>(blocks);
  overlapping_arguments<<<blocks, threads>>>(totals, totals + 1000, result, 1000);
  return holds(result, std::vector<float>(blocks, threads)) &&
         holds(totals + 1000, std::vector<float>(blocks, threads));
}

extern "C" __global__ void same_loaded_pointers(float* const* arrays) {
  atomicAdd(&arrays[0][blockIdx.x], 1.0F);
  __syncthreads();
  if (threadIdx.x == 0) arrays[1][blockIdx.x] *= 2;
}

CASE(same_loaded_pointers) {
  float* const totals = zeros<float>(blocks);
  same_loaded_pointers<<<blocks, threads>>>(uploaded<float*>({totals, totals}));
  return holds(totals, std::vector<float>(blocks, 2 * threads));
}

// Every lane adds to one address, and then reads it through a pointer that looks like another.
extern "C" __global__ void hidden_in_a_warp(float* const* arrays, float* result) {
  atomicAdd(&arrays[0][blockIdx.x], 1.0F);
  __syncwarp();
  result[thread_index()] = arrays[1][blockIdx.x];
}

CASE(hidden_in_a_warp) {
  float* const totals = zeros<float>(4096);
  float* const result = zeros<float>(4096 * 32);
  hidden_in_a_warp<<<4096, 32>>>(uploaded<float*>({totals, totals}), result);
  return holds(result, std::vector<float>(4096 * 32, 32));
}

// A barrier of the whole grid, by hand and with no fence.
extern "C" __global__ void own_barrier(float* total, float* result) {
  atomicAdd(total, 1.0F);
  __syncthreads();
  if (threadIdx.x != 0) return;
  atomicAdd(&blocks_done, 1);
  while (atomicAdd(&blocks_done, 0) < blocks) continue;
  *result = *static_cast<volatile float*>(total);
}
CASE(own_barrier) { return leaves(own_barrier, count); }

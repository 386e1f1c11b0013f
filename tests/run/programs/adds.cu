// Every kind of float add. All of them can be made exact.
#include <cuda/atomic>

#include "cases.cuh"

extern "C" __global__ void vector_sum(const float* values, float* total) {
  atomicAdd(total, values[thread_index()]);
}

CASE(vector_sum) {
  std::vector<float> values;
  units sum = 0;
  for (int at = 0; at < 1 << 25; ++at) sum += units_of(values.emplace_back(3.0F * static_cast<float>(at)));
  float* const total = zeros<float>(1);
  vector_sum<<<(1 << 25) / 256, 256>>>(uploaded(values), total);
  return holds(total, {rounded<float>(sum)});
}

template <class T, int Width = 1, class Term = T>
bool scatters(void (*kernel)(const Term*, const int*, Term*)) {
  for (const unsigned bins : {1U, 100'000U}) {
    const scatter_job<T> job(1 << 17, bins, Width);
    for (int launch = 1; launch <= 2; ++launch) {
      kernel<<<job.blocks, job.block>>>(reinterpret_cast<Term*>(job.terms), job.keys,
                                        reinterpret_cast<Term*>(job.totals));
      if (!job.is_right(launch)) return false;
    }
  }
  return true;
}

// Where an address does not depend on the lane, a warp pools its terms. These launches leave some lanes out.
template <class T, int Width, class Term>
bool pools(void (*kernel)(const Term*, Term*, unsigned)) {
  const scatter_job<T> job(1 << 15, 1, Width);
  for (const unsigned lanes : {0x1U, 0x6U, 0xFFFFFFF8U}) {
    T* const totals = zeros<T>(Width);
    kernel<<<job.blocks, job.block>>>(reinterpret_cast<Term*>(job.terms), reinterpret_cast<Term*>(totals),
                                      lanes);
    const std::vector<T> terms = downloaded(job.terms, Width << 15);
    std::vector<units> sums(Width);
    for (std::size_t at = 0; at < terms.size(); ++at)
      sums[at % Width] += (lanes >> at / Width % 32 & 1) * units_of(terms[at]);
    std::vector<T> expected;
    for (const units sum : sums) expected.push_back(rounded<T>(sum));
    if (!holds(totals, expected)) return false;
  }
  return true;
}

#define SCATTER(NAME, TERM, T)                                                                               \
  extern "C" __global__ void NAME(const TERM* terms, const int* keys, TERM* totals) {                        \
    atomicAdd(&totals[keys[thread_index()]], terms[thread_index()]);                                         \
  }                                                                                                          \
  extern "C" __global__ void pooled_##NAME(const TERM* terms, TERM* total, unsigned lanes) {                 \
    if ((lanes >> threadIdx.x % 32 & 1) != 0) atomicAdd(total, terms[thread_index()]);                       \
  }                                                                                                          \
  CASE(NAME) {                                                                                               \
    return scatters<T, sizeof(TERM) / sizeof(T)>(NAME) && pools<T, sizeof(TERM) / sizeof(T)>(pooled_##NAME); \
  }

SCATTER(floats, float, float)
SCATTER(doubles, double, double)
SCATTER(halves, __half, __half)
SCATTER(half_pairs, __half2, __half)
#if __CUDA_ARCH_LIST__ >= 900
SCATTER(bfloats, __nv_bfloat16, __nv_bfloat16)
SCATTER(bfloat_pairs, __nv_bfloat162, __nv_bfloat16)
SCATTER(float_pairs, float2, float)
SCATTER(float_quads, float4, float)

extern "C" __global__ void eight_halves(const uint4* terms, const int* keys, uint4* totals) {
  const uint4 term = terms[thread_index()];
  asm("red.global.add.noftz.v4.f16x2 [%0], {%1, %2, %3, %4};" ::"l"(&totals[keys[thread_index()]]),
      "r"(term.x), "r"(term.y), "r"(term.z), "r"(term.w));
}
CASE(eight_halves) { return scatters<__half, 8>(eight_halves); }
#endif

extern "C" __global__ void reduction(const float* terms, const int* keys, float* totals) {
  asm("red.global.add.f32 [%0], %1;" ::"l"(&totals[keys[thread_index()]]), "f"(terms[thread_index()]));
}
CASE(reduction) { return scatters<float>(reduction); }

extern "C" __global__ void atomic_reference(const float* terms, const int* keys, float* totals) {
  cuda::atomic_ref<float, cuda::thread_scope_device>(totals[keys[thread_index()]])
      .fetch_add(terms[thread_index()]);
}
CASE(atomic_reference) { return scatters<float>(atomic_reference); }

__device__ __noinline__ void add_to(float* total, float term) { atomicAdd(total, term); }

extern "C" __global__ void in_a_function(const float* terms, const int* keys, float* totals) {
  add_to(&totals[keys[thread_index()]], terms[thread_index()]);
}
CASE(in_a_function) { return scatters<float>(in_a_function); }

// Lanes leave the loop at different times, and each adds its term on its last turn.
extern "C" __global__ void divergent(const float* terms, const int* keys, float* totals) {
  const unsigned at = thread_index();
  for (int turns = __float_as_int(terms[at]) & 7; turns >= 0; --turns) {
    atomicAdd(&totals[keys[at]], turns == 0 ? terms[at] : 0.0F);
  }
}
CASE(divergent) { return scatters<float>(divergent); }

__constant__ float scale;
__device__ float global_total;
__device__ int threads_seen;

extern "C" __global__ void with_variables(const float* terms) {
  if (thread_index() == 0 && scale != 1) printf("the scale is %f\n", scale);
  atomicAdd(&global_total, scale * terms[thread_index()]);
  atomicAdd(&threads_seen, 1);
}

CASE(with_variables) {
  const scatter_job<float> job(1 << 17, 1);
  const float one = 1;
  OK(cudaMemcpyToSymbol(scale, &one, sizeof one));
  with_variables<<<job.blocks, job.block>>>(job.terms);
  float* total = nullptr;
  int* seen = nullptr;
  OK(cudaGetSymbolAddress(reinterpret_cast<void**>(&total), global_total));
  OK(cudaGetSymbolAddress(reinterpret_cast<void**>(&seen), threads_seen));
  return holds(total, job.expected()) && holds(seen, {1 << 17});
}

struct particle {
  float weight;
  float force;
};

extern "C" __global__ void other_fields(const float* terms, const int* keys, particle* particles) {
  for (unsigned at = thread_index(); at < 1 << 17; at += gridDim.x * blockDim.x) {
    atomicAdd(&particles[keys[at]].force, terms[at] * particles[at % 100].weight);
  }
}

CASE(other_fields) {
  const scatter_job<float> job(1 << 17, 100);
  particle* const particles = uploaded(std::vector<particle>(100, {1, 0}));
  other_fields<<<64, 256>>>(job.terms, job.keys, particles);
  std::vector<float> expected;
  for (const float force : job.expected()) expected.insert(expected.end(), {1, force});
  return holds(&particles->weight, expected);
}

// As a caching allocator lays them out.
extern "C" __global__ void one_allocation(const float* terms, const int* keys, float* totals) {
  for (unsigned at = thread_index(); at < 1 << 17; at += gridDim.x * blockDim.x)
    atomicAdd(&totals[keys[at]], terms[at]);
}

CASE(one_allocation) {
  const scatter_job<float> job(1 << 17, 1000);
  float* const all = zeros<float>(1000 + (1 << 17));
  OK(cudaMemcpy(all + 1000, job.terms, sizeof(float) << 17, cudaMemcpyDeviceToDevice));
  one_allocation<<<64, 256>>>(all + 1000, job.keys, all);
  return holds(all, job.expected());
}

extern "C" __global__ void loaded_pointers(const float* terms, const int* keys, float* const* totals) {
  atomicAdd(&totals[0][keys[thread_index()]], terms[thread_index()]);
}

CASE(loaded_pointers) {
  const scatter_job<float> job(1 << 17, 1000);
  loaded_pointers<<<job.blocks, job.block>>>(job.terms, job.keys, uploaded<float*>({job.totals}));
  return job.is_right();
}

// Each block sums all the terms, and writes a row of totals.
template <class T>
__device__ void sum_in_block(T* bins, const T* terms, const int* keys, T* totals) {
  if (threadIdx.x < 100) bins[threadIdx.x] = 0;
  __syncthreads();
  for (unsigned at = threadIdx.x; at < 1 << 13; at += blockDim.x) atomicAdd(&bins[keys[at]], terms[at]);
  __syncthreads();
  if (threadIdx.x < 100) totals[blockIdx.x * 100 + threadIdx.x] = bins[threadIdx.x];
}

extern "C" __global__ void shared_bins(const float* terms, const int* keys, float* totals) {
  __shared__ float bins[100];
  sum_in_block(bins, terms, keys, totals);
}

extern "C" __global__ void dynamic_shared_bins(const double* terms, const int* keys, double* totals) {
  extern __shared__ double dynamic_bins[];
  sum_in_block(dynamic_bins, terms, keys, totals);
}

template <class T>
bool sums_in_blocks(void (*kernel)(const T*, const int*, T*), int shared_bytes) {
  const scatter_job<T> job(1 << 13, 100);
  T* const totals = zeros<T>(3000 * 100);
  kernel<<<3000, 256, shared_bytes>>>(job.terms, job.keys, totals);
  const std::vector<T> row = job.expected();
  std::vector<T> expected;
  for (int block = 0; block < 3000; ++block) expected.insert(expected.end(), row.begin(), row.end());
  return holds(totals, expected);
}
CASE(shared_bins) { return sums_in_blocks(shared_bins, 0); }
CASE(dynamic_shared_bins) { return sums_in_blocks(dynamic_shared_bins, 100 * sizeof(double)); }

// One function adds to shared memory and then to global memory, through a generic address.
extern "C" __global__ void both_spaces(const float* terms, float* total) {
  __shared__ float partial;
  if (threadIdx.x == 0) partial = 0;
  __syncthreads();
  add_to(&partial, terms[thread_index()]);
  __syncthreads();
  if (threadIdx.x == 0) add_to(total, partial);
}

CASE(both_spaces) {
  const scatter_job<float> job(1 << 17, 1);
  both_spaces<<<job.blocks, job.block>>>(job.terms, job.totals);
  const std::vector<float> terms = downloaded(job.terms, 1 << 17);
  units total = 0;
  for (unsigned block = 0; block < job.blocks; ++block) {
    units partial = 0;
    for (unsigned at = 0; at < job.block; ++at) partial += units_of(terms[block * job.block + at]);
    total += units_of(rounded<float>(partial));
  }
  return holds(job.totals, {rounded<float>(total)});
}

extern "C" __global__ void extremes(const float* terms, float* totals) {
  atomicAdd(&totals[blockIdx.x], terms[thread_index()]);
}

CASE(extremes) {
  const float most = 0x1.FFFFFEp127F;
  const float least = 0x1p-149F;
  const std::vector<float> terms{most,     most,      -most, 0,      // passes the largest float, and returns
                                 most,     most,      0,     0,      // overflows
                                 most,     least,     -most, least,  // spans the whole range
                                 0x1p24F,  1,         least, 0,      // the least term decides a tie
                                 INFINITY, -most,     -most, 1,      //
                                 INFINITY, -INFINITY, 1,     1};
  float* const totals = zeros<float>(6);
  extremes<<<6, 4>>>(uploaded(terms), totals);
  return holds(totals, {most, INFINITY, 2 * least, 0x1p24F + 2, INFINITY}) &&
         std::isnan(downloaded(totals, 6)[5]);
}

// 2^27 adds of nearly 2^39 units to each of two words, which wrap unless they carry.
extern "C" __global__ void many_terms(float term, float* totals) {
  for (int turn = 0; turn < 1 << 10; ++turn)
    atomicAdd(&totals[threadIdx.x % 2], threadIdx.x % 2 == 0 ? term : -term);
}

CASE(many_terms) {
  float* const totals = zeros<float>(2);
  const float term = 0x1.FFFFFEp1F;
  many_terms<<<1024, 256>>>(term, totals);
  return holds(totals, {term * 0x1p27F, -term * 0x1p27F});
}

// As in splatting: on each turn other lanes of a warp make nine adds to one row, with terms of any size.
extern "C" __global__ void lanes_come_and_go(const float* terms, float* totals) {
  for (int turn = 0; turn < 256; ++turn) {
    const float term = terms[(thread_index() + 33 * turn) % (1 << 17)];
    if (term < 0) continue;
#pragma unroll
    for (int column = 0; column < 9; ++column)
      atomicAdd(&totals[(blockIdx.x * 256 + turn) * 9 + column], term);
  }
}

CASE(lanes_come_and_go) {
  const scatter_job<float> job(1 << 17, 1);
  float* const totals = zeros<float>(job.blocks * 256 * 9);
  lanes_come_and_go<<<job.blocks, job.block>>>(job.terms, totals);
  std::vector<units> terms;
  for (const float term : downloaded(job.terms, 1 << 17)) terms.push_back(term < 0 ? 0 : units_of(term));
  std::vector<float> expected;
  for (unsigned row = 0; row < job.blocks * 256; ++row) {
    units sum = 0;
    for (unsigned thread = 0; thread < 256; ++thread)
      sum += terms[(row / 256 * 256 + thread + 33 * (row % 256)) % (1 << 17)];
    expected.insert(expected.end(), 9, rounded<float>(sum));
  }
  return holds(totals, expected);
}

// Threads leave before the barriers, and the kernel has all the shared memory that needs no request.
extern "C" __global__ void early_leavers(const float* terms, const int* keys, float* totals) {
  __shared__ float bins[12 * 1024];
  if (threadIdx.x >= 160) return;
  for (unsigned at = threadIdx.x; at < 12 * 1024; at += 160) bins[at] = 0;
  __syncthreads();
  for (unsigned at = threadIdx.x; at < 1 << 15; at += 160) atomicAdd(&bins[keys[at]], terms[at]);
  __syncthreads();
  for (unsigned at = threadIdx.x; at < 12 * 1024; at += 160) totals[blockIdx.x * 12 * 1024 + at] = bins[at];
}

CASE(early_leavers) {
  const scatter_job<float> job(1 << 15, 12 * 1024);
  float* const totals = zeros<float>(1000 * 12 * 1024);
  early_leavers<<<1000, 256>>>(job.terms, job.keys, totals);
  return holds(totals, job.expected()) && holds(totals + 999 * 12 * 1024, job.expected());
}

// Kernels that compile quickly, for the tests that try many kinds of image, and for fuzzing.
extern "C" __global__ void add(const float* terms, float* total) { atomicAdd(total, terms[threadIdx.x]); }

extern "C" __global__ void copy(const float* from, float* to) { to[threadIdx.x] = from[threadIdx.x]; }

extern "C" __global__ void ticket(int* length, int* queue) { queue[atomicAdd(length, 1)] = 1; }

__device__ double scale;

__device__ __noinline__ double scaled(const double* term) { return *term * scale; }

extern "C" __global__ void everything(const double* terms, double* totals, float4* others, int length) {
  __shared__ float partial;
  for (int at = threadIdx.x; at < length; at += blockDim.x) {
    atomicAdd(&totals[at % 7], scaled(&terms[at]));
    atomicAdd(&partial, others[at].x);
    others[at].y += 1;
  }
  __syncthreads();
  others[blockIdx.x] = {partial, 0, 0, 0};
}

extern "C" __global__ void keeps_a_mask(const float* terms, float* totals) {
  for (int at = threadIdx.x; terms[at] != 0; at += blockDim.x) {
    const unsigned lanes = __activemask();
    atomicAdd(totals, terms[at]);
    __syncwarp(lanes);
  }
}

extern "C" __global__ void renews_a_mask(const float* terms, float* totals) {
  for (int at = threadIdx.x; terms[at] != 0; at += blockDim.x)
    atomicAdd(totals, __shfl_down_sync(__activemask(), terms[at], 1));
}

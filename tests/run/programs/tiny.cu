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

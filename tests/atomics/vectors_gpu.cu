#include <thrust/complex.h>

#include <complex>
#include <cuda/std/complex>

#include "on_gpu.cuh"
#include "vector_trials.hpp"

namespace samebits::test {
namespace {

template <class Vector>
__global__ void add_vectors(Vector* variables, Vector operand, Vector* old_values, bool other_forms,
                            bool in_shared) {
  __shared__ alignas(Vector) char bytes[3 * sizeof(Vector)];
  if (in_shared && threadIdx.x == 0) memcpy(bytes, static_cast<void*>(variables), sizeof bytes);
  __syncthreads();
  add_vector(in_shared ? reinterpret_cast<Vector*>(bytes) : variables, operand, old_values + threadIdx.x,
             other_forms);
  __syncthreads();
  if (in_shared && threadIdx.x == 0) memcpy(static_cast<void*>(variables), bytes, sizeof bytes);
}

}  // namespace

std::vector<vector_outcome> try_vectors_on_gpu(place where) {
  const auto run = [where](auto& variables, auto operand, auto& old_values, bool other_forms) {
    const on_gpu targets(variables);
    const on_gpu returned(old_values);
    add_vectors<<<1, vector_adds>>>(targets.data(), operand, returned.data(), other_forms,
                                    where == place::shared);
    variables = targets.read();
    old_values = returned.read();
  };
  return {try_vector<float2, float>("float2", run),
          try_vector<float3, float>("float3", run),
          try_vector<float4, float>("float4", run),
          try_vector<double2, double>("double2", run),
          try_vector<__half2, float16>("__half2", run),
          try_vector<__nv_bfloat162, bfloat16>("__nv_bfloat162", run),
          try_vector<std::complex<float>, float>("std::complex", run),
          try_vector<cuda::std::complex<float>, float>("cuda::std::complex", run),
          try_vector<thrust::complex<double>, double>("thrust::complex", run)};
}

}  // namespace samebits::test

// CUDA C++ for g++. The build includes this before each kernel source, as nvcc includes its own headers.
#pragma once

// CUDA's headers come first, while they still take the compiler for a host's.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cmath>

#include "device_atomics.hpp"
#include "device_math.hpp"
#include "device_warps.hpp"
#include "runtime/launch.hpp"

// The project's headers then choose their device code. What differs between GPUs is decided at run time, in
// this folder's samebits/detail/intrinsics.hpp.
#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ (CUDART_VERSION / 1000)
#define __CUDACC_VER_MINOR__ (CUDART_VERSION / 10 % 100)
#define __CUDA_ARCH__ 900

#undef __forceinline__
#undef __launch_bounds__
#undef __shared__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
// The tag becomes part of the variable's section name, which join_kernels.sh looks for.
#define __shared__ static __attribute__((abi_tag("shared")))

#define cudaLaunchKernelEx ::samebits::emulator::launch

template <class... Parameters>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* found, void (*kernel)(Parameters...)) {
  return cudaFuncGetAttributes(found, reinterpret_cast<const void*>(kernel));
}

inline constexpr int warpSize = samebits::emulator::warp_lanes;

using std::isfinite;
using std::isinf;
using std::isnan;

#define __trap() ::samebits::emulator::fail("the kernel trapped")
// It has the C library's signature, since <cassert> declares it again.
extern "C" [[noreturn]] inline void emulated_assert_fail(const char* what, const char* file, unsigned line,
                                                         const char* /*function*/) noexcept {
  samebits::emulator::fail(what, {file, static_cast<int>(line)});
}
#define __assert_fail emulated_assert_fail
// nvcc takes it on trust.
#define __builtin_assume(condition) \
  ((condition) ? void() : ::samebits::emulator::fail("an assumption is false"))

// Lets one definition serve host compilers, nvcc and NVRTC.
#pragma once

#if __cplusplus < 201703L
#error "samebits needs C++17 or later: compile with -std=c++17"
#endif

#ifdef __CUDACC_RTC__
#include "samebits/detail/nvrtc_std.hpp"
#else
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#endif

#ifdef __CUDACC__
#define SAMEBITS_HOST_DEVICE __host__ __device__
#define SAMEBITS_INLINE __host__ __device__ __forceinline__
#define SAMEBITS_NOINLINE __host__ __device__ __noinline__
#else
#define SAMEBITS_HOST_DEVICE
#define SAMEBITS_INLINE inline __attribute__((always_inline))
#define SAMEBITS_NOINLINE __attribute__((noinline))
#endif

#ifdef __CUDA_ARCH__
#define SAMEBITS_UNROLL _Pragma("unroll")
#define SAMEBITS_NO_UNROLL _Pragma("unroll 1")
#else
#define SAMEBITS_UNROLL
#define SAMEBITS_NO_UNROLL
#endif

namespace samebits::detail {

using std::int32_t;
using std::int64_t;
using std::size_t;
using std::uint32_t;
using std::uint64_t;

// wide_integer.hpp has these for NVRTC.
#ifndef __CUDACC_RTC__
__extension__ using int128_t = __int128;
__extension__ using uint128_t = unsigned __int128;
#endif

}  // namespace samebits::detail

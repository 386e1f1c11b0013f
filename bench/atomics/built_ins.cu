// Each operation beside the CUDA built-in function with the same meaning, in global and in shared memory.
#include <cstring>

#include "arrays.cuh"
#include "samebits/atomic.hpp"

namespace bench {
namespace {

constexpr int elements = 1 << 24;
constexpr int global_variables = 1 << 20;
constexpr int shared_variables = 1024;
constexpr int shared_rounds = 16;

// An operand that depends only on the variable, so that the variables end the same in any order. Keys are
// unsigned and divided by powers of two, or the divisions would take longer than the atomics.
template <class T>
__device__ T operand_for(unsigned key) {
  if constexpr (std::is_constructible_v<T, unsigned>) {
    return static_cast<T>(1 + key % 8);
  } else {
    const auto part = static_cast<decltype(T::x)>(1 + key % 8);
    return {part, part};
  }
}

// Keeps an old value alive without adding memory traffic: no variable ever holds these bits.
template <class T>
__device__ void use(T old, T* variables) {
  unsigned long long bits = 0;
  memcpy(&bits, &old, sizeof(T));
  if (bits == 0x7ead) variables[0] = old;
}

template <class T, class Update>
__global__ void in_global(T* variables, const int* keys) {
  const int key = keys[element_index()];
  use(Update{}(variables + key, operand_for<T>(key)), variables);
}

template <class T, class Update>
__global__ void in_shared(T* variables, const int* keys) {
  __shared__ T local[shared_variables];
  for (int variable = threadIdx.x; variable < shared_variables; variable += block_size) local[variable] = T{};
  __syncthreads();
  const unsigned first = keys[element_index()];
  for (int round = 0; round < shared_rounds; ++round) {
    const unsigned key = (first + 33 * round) % shared_variables;
    use(Update{}(local + key, operand_for<T>(key)), variables);
  }
  __syncthreads();
  if (blockIdx.x == 0) variables[threadIdx.x] = local[threadIdx.x];
}

template <class T, class Ours, class Peer>
void compare(const session& run, const std::string& name, const char* peer_name, const input& data) {
  // Both are timed on one array, since where an array lies changes its speed by more than the bar allows.
  const device_array<T> variables(global_variables);
  const auto time_kernels = [&](const char* memory, auto* ours, auto* peer) {
    const auto launcher = [&](auto* kernel) {
      return [&, kernel] {
        variables.set_bytes(0);
        kernel<<<data.blocks(), block_size>>>(variables.data(), data.keys());
      };
    };
    race(run, data.named(name + memory), launcher(ours), peer_name, launcher(peer), 1.02, [&] {
      const std::vector<T> expected = variables.to_host();
      launcher(ours)();
      return std::memcmp(variables.to_host().data(), expected.data(), global_variables * sizeof(T)) == 0;
    });
  };
  time_kernels(", global", in_global<T, Ours>, in_global<T, Peer>);
  time_kernels(", shared", in_shared<T, Ours>, in_shared<T, Peer>);
}

#define DEFINE_PAIR(name, ours, peer)                 \
  struct name##_ours {                                \
    template <class T>                                \
    __device__ T operator()(T* variable, T x) const { \
      return ours;                                    \
    }                                                 \
  };                                                  \
  struct name##_peer {                                \
    template <class T>                                \
    __device__ T operator()(T* variable, T x) const { \
      return peer;                                    \
    }                                                 \
  }

DEFINE_PAIR(atomic_add, samebits::atomic_add(variable, x), atomicAdd(variable, x));
DEFINE_PAIR(atomic_sub, samebits::atomic_sub(variable, x), atomicSub(variable, x));
DEFINE_PAIR(atomic_exch, samebits::atomic_exch(variable, x), atomicExch(variable, x));
DEFINE_PAIR(atomic_min, samebits::atomic_min(variable, -x), atomicMin(variable, -x));
DEFINE_PAIR(atomic_max, samebits::atomic_max(variable, x), atomicMax(variable, x));
DEFINE_PAIR(atomic_inc, samebits::atomic_inc(variable, x), atomicInc(variable, x));
DEFINE_PAIR(atomic_dec, samebits::atomic_dec(variable, x), atomicDec(variable, x));
DEFINE_PAIR(atomic_cas, samebits::atomic_cas(variable, 0, x), atomicCAS(variable, T{0}, x));
DEFINE_PAIR(atomic_and, samebits::atomic_and(variable, x), atomicAnd(variable, x));
DEFINE_PAIR(atomic_or, samebits::atomic_or(variable, x), atomicOr(variable, x));
DEFINE_PAIR(atomic_xor, samebits::atomic_xor(variable, x), atomicXor(variable, x));
DEFINE_PAIR(atomic_store_add, (samebits::atomic_store_add(variable, x), T{}), (atomicAdd(variable, x), T{}));
DEFINE_PAIR(atomic_store_max, (samebits::atomic_store_max(variable, x), T{}), (atomicMax(variable, x), T{}));

#define COMPARE(name, peer, T) compare<T, name##_ours, name##_peer>(run, #name " " #T, #peer, data)

// 44 atomic operations, beside the built-in functions of CUDA.
BENCHMARK(atomics, built_ins) {
  const input data(run, elements, global_variables, key_shape::uniform);
  COMPARE(atomic_add, atomicAdd, int);
  COMPARE(atomic_add, atomicAdd, unsigned long long);
  COMPARE(atomic_add, atomicAdd, float);
  COMPARE(atomic_add, atomicAdd, double);
  COMPARE(atomic_add, atomicAdd, __half);
  COMPARE(atomic_add, atomicAdd, __nv_bfloat16);
  COMPARE(atomic_add, atomicAdd, __half2);
  COMPARE(atomic_add, atomicAdd, __nv_bfloat162);
  COMPARE(atomic_sub, atomicSub, int);
  COMPARE(atomic_exch, atomicExch, float);
  COMPARE(atomic_min, atomicMin, int);
  COMPARE(atomic_max, atomicMax, long long);
  COMPARE(atomic_inc, atomicInc, unsigned);
  COMPARE(atomic_dec, atomicDec, unsigned);
  COMPARE(atomic_cas, atomicCAS, unsigned short);
  COMPARE(atomic_cas, atomicCAS, unsigned long long);
  COMPARE(atomic_and, atomicAnd, int);
  COMPARE(atomic_or, atomicOr, int);
  COMPARE(atomic_xor, atomicXor, int);
  COMPARE(atomic_store_add, atomicAdd, int);
  COMPARE(atomic_store_add, atomicAdd, float);
  COMPARE(atomic_store_max, atomicMax, int);
}

}  // namespace
}  // namespace bench

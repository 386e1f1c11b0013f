// Each macro has a kernel give atomic_update a function that only the host can call.
#include <functional>

#include "samebits/atomic.hpp"

struct halve {
  float operator()(float old) const { return old / 2; }
};

template <class Function>
__host__ __device__ void on_either_side(float* target, Function function) {
  samebits::atomic_update(target, function);
}

__device__ void on_device(float* target) {
#ifdef PLAIN_HOST_FUNCTION
  samebits::atomic_update(target, halve{}, {.scope = samebits::thread_scope::block});
#endif
}

__global__ void kernel(float* target) {
#if defined(CONSTEXPR_HOST_FUNCTION)
  samebits::atomic_update(target, std::negate<float>{});
#elif defined(THROUGH_EITHER_SIDE)
  on_either_side(target, std::negate<float>{});
#else
  on_device(target);
#endif
}

// Only compiled, for each generation of GPU: the manual's kernels, and CUDA's own 16-bit types, whose
// instructions depend on the generation.
#include "literals.hpp"
#include "manual.cuda"

static_assert(
    std::is_same_v<samebits::block_bins<samebits::reduction::sum, long long>::total_type, long long>);

__global__ void use_halves(__half* half, __nv_bfloat16* brain, samebits::exact<__half>* total) {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1202
  samebits::test::update_with_literals(half);
  samebits::test::update_with_literals(brain);
#else
  // CUDA's types cannot yet be made from every integer.
  samebits::atomic_max(half, samebits::atomic_add(half, 1.0F));
  samebits::atomic_max(brain, samebits::atomic_mul(brain, 2.0));
#endif
  samebits::atomic_add(brain, total->value<__nv_bfloat16>(), {.scope = samebits::thread_scope::system});
}

// Host code in a CUDA source file, with a function that only the host can call.
inline float halved(float value) { return value / 2; }
float use_on_host(float* variable) {
  return samebits::atomic_update(variable, [](float old) { return halved(old); });
}

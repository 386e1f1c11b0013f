// nvcc only warns of a kernel's call to a host function, so this file is compiled with warnings as errors.
#include <cuda/std/complex>

#include "foreign_types.hpp"
#include "on_gpu.cuh"

namespace samebits::test {
namespace {

using complex = cuda::std::complex<float>;

__global__ void update_each(foreign_variables* all) { update_foreign(*all); }

__global__ void turn(complex* number) {
  samebits::atomic_update(number, [](complex old) { return complex(-old.imag(), old.real()); });
}

}  // namespace

foreign_outcome update_foreign_on_gpu() {
  const on_gpu all{std::vector<foreign_variables>(1)};
  update_each<<<1, 1>>>(all.data());
  return outcome_of(all.read()[0], all.data());
}

std::array<float, 2> turn_by_quarters_on_gpu(float real, float imaginary, int quarters) {
  const on_gpu number{std::vector{complex(real, imaginary)}};
  turn<<<1, quarters>>>(number.data());
  return {number.read()[0].real(), number.read()[0].imag()};
}

}  // namespace samebits::test

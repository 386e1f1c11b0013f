// Turns an array of cells on a GPU into floats, and empties the cells for the next kernel. Unlike
// samebits::round, it needs only C++17 and no library.
#pragma once

#include "samebits/cell.hpp"

#ifdef __CUDACC__

namespace samebits {

// A thread rounds one cell at a time and strides over the array, so any launch shape with one axis will do.
// With `accumulate`, the old value of `out` is one more term.
template <class Cell, class Result>
__global__ void round_and_clear_kernel(Cell* cells, Result* out, detail::size_t count, bool accumulate) {
  const detail::size_t threads = detail::size_t{gridDim.x} * blockDim.x;
  for (auto i = detail::size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += threads) {
    const Cell cell = cells[i];
    if (cell != Cell{}) {
      out[i] = accumulate ? cell.value_plus(out[i]) : cell.template value<Result>();
      cells[i] = Cell{};
    } else if (!accumulate) {
      out[i] = detail::atomics::from_bits<Result>(0);
    }
  }
}

#ifndef __CUDACC_RTC__

struct round_and_clear_options {
  // Adds each total to the old value of `out`, and rounds that sum once. An empty cell leaves it as it is.
  bool accumulate = false;
  // The stream of the kernels that added to the cells.
  cudaStream_t stream = nullptr;
};

// Launches the kernel above, and returns the launch's status. It does not wait.
template <class Kind, class Result>
[[nodiscard]] cudaError_t round_and_clear(basic_cell<Kind>* cells, Result* out, detail::size_t count,
                                          round_and_clear_options options = {}) {
  constexpr detail::size_t threads = 256;
  constexpr detail::size_t most_blocks = 1 << 16;
  if (count == 0) return cudaSuccess;
  const auto blocks = static_cast<unsigned>(detail::smaller(detail::divide_up(count, threads), most_blocks));
  void* arguments[] = {&cells, &out, &count, &options.accumulate};
  return cudaLaunchKernel(round_and_clear_kernel<basic_cell<Kind>, Result>, dim3(blocks), dim3(threads),
                          arguments, 0, options.stream);
}

#endif

}  // namespace samebits

#endif

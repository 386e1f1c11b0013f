#include "fill_bins.cuh"

namespace samebits::test {
namespace {

// In shared memory, each block has cells of its own and merges them at the end.
template <class Cell>
__global__ void add_elements(Cell* cells, int size, bool in_shared, const element* elements, int count,
                             route how) {
  extern __shared__ std::uint64_t shared[];
  auto* const local = reinterpret_cast<Cell*>(shared);
  const int local_size = in_shared ? size : 0;
  for (int cell = threadIdx.x; cell < local_size; cell += blockDim.x) local[cell] = {};
  __syncthreads();
  for_each_in_grid(count, [&](int i) { add_to_cell(in_shared ? local : cells, elements[i], how); });
  __syncthreads();
  for (int cell = threadIdx.x; cell < local_size; cell += blockDim.x) atomic_add(cells + cell, local[cell]);
}

template <class Cell>
__global__ void read_values(const Cell* cells, std::uint64_t* values) {
  values[blockIdx.x] = pack(cells[blockIdx.x].value());
}

}  // namespace

bit_list cell_sums_on_gpu(const keyed_trial& trial, place where) {
  if (where == place::block_bins) {
    return with_float_type(trial.type, [&]<class T>(T) {
      return through_block_bins<reduction::sum, T>(trial, exact<T>{}).totals;
    });
  }
  return with_cell_type(trial, [&]<class Cell>(Cell) {
    const bool in_shared = where == place::shared;
    const on_gpu<element> elements(trial.elements);
    const on_gpu<Cell> cells{std::vector<Cell>(trial.size)};
    const on_gpu<std::uint64_t> values{bit_list(trial.size)};
    add_elements<<<trial.blocks, trial.threads, in_shared ? trial.size * sizeof(Cell) : 0>>>(
        cells.data(), trial.size, in_shared, elements.data(), elements.size(), trial.how);
    read_values<<<trial.size, 1>>>(cells.data(), values.data());
    if (values.read() != pack_all(cells.read())) throw std::logic_error("host and device round differently");
    return values.read();
  });
}

}  // namespace samebits::test

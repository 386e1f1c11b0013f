// Particles deposit their charge on a periodic grid, each sharing it between its two nearest nodes. With
// atomicAdd the grid changes with the launch shape; with exact cells, direct or through block_bins, and with
// fixed cells, it never does.
#include <cstring>
#include <random>

#include <samebits/block_bins.hpp>
#include <samebits/fixed.hpp>

#include "support.hpp"

#ifdef __CUDACC__

using samebits::exact;
// Whole multiples of 2^-32, up to about two million.
using fixed_charge = samebits::fixed<float, -32>;

constexpr int node_count = 256;
constexpr int particle_count = 1 << 20;

struct particle {
  float position;
  float charge;
};

template <class Add>
__device__ void for_each_share(const particle* particles, Add add) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < particle_count; i += gridDim.x * blockDim.x) {
    const auto [position, charge] = particles[i];
    const int left = static_cast<int>(position);
    const float past_left = position - static_cast<float>(left);
    add(left % node_count, charge * (1 - past_left));
    add((left + 1) % node_count, charge * past_left);
  }
}

__global__ void deposit_rounding(const particle* particles, float* grid) {
  for_each_share(particles, [&](int node, float share) { atomicAdd(grid + node, share); });
}

template <class Cell>
__global__ void deposit_in_cells(const particle* particles, Cell* grid) {
  for_each_share(particles, [&](int node, float share) { samebits::atomic_add(grid + node, share); });
}

// A grid this small fits in shared memory, where each block can fill a copy of its own.
__global__ void deposit_through_bins(const particle* particles, exact<float>* grid) {
  using charges = samebits::block_bins<samebits::reduction::sum, float>;
  __shared__ charges::storage<node_count> storage;
  charges bins(storage, grid);
  for_each_share(particles, [&](int node, float share) {
    if (!bins.add(node, share)) __trap();
  });
  bins.flush();
}

float value_of(float node) { return node; }
template <class Cell>
float value_of(const Cell& node) {
  return node.value();
}

template <class Node>
std::vector<float> deposit(void (*kernel)(const particle*, Node*), const particle* particles, int blocks,
                           int threads) {
  const auto grid = example::managed_zeros<Node>(node_count);
  kernel<<<blocks, threads>>>(particles, grid.get());
  example::wait_for_gpu();
  std::vector<float> values;
  for (int node = 0; node < node_count; ++node) values.push_back(value_of(grid[node]));
  return values;
}

int differences(const std::vector<float>& a, const std::vector<float>& b) {
  int count = 0;
  for (int node = 0; node < node_count; ++node) count += std::memcmp(&a[node], &b[node], sizeof(float)) != 0;
  return count;
}

bool compare_launch_shapes() {
  const auto particles = example::managed_zeros<particle>(particle_count);
  std::mt19937 random(1);
  std::uniform_real_distribution<float> position(0, node_count);
  for (int i = 0; i < particle_count; ++i) particles[i] = {position(random), i % 2 == 0 ? 1.0F : -1.0F};

  const auto first_rounded = deposit(deposit_rounding, particles.get(), 1, 32);
  const auto first_exact = deposit(deposit_in_cells<exact<float>>, particles.get(), 1, 32);
  const auto first_fixed = deposit(deposit_in_cells<fixed_charge>, particles.get(), 1, 32);
  std::printf("Nodes, of %d, whose bits differ from those of a 1 x 32 launch\n", node_count);
  std::puts("blocks x threads   atomicAdd   exact<float>   block_bins   fixed");
  bool same = true;
  for (const auto [blocks, threads] : {int2{7, 96}, int2{128, 256}, int2{1024, 1024}}) {
    const int rounded =
        differences(first_rounded, deposit(deposit_rounding, particles.get(), blocks, threads));
    const int direct =
        differences(first_exact, deposit(deposit_in_cells<exact<float>>, particles.get(), blocks, threads));
    const int binned =
        differences(first_exact, deposit(deposit_through_bins, particles.get(), blocks, threads));
    const int small =
        differences(first_fixed, deposit(deposit_in_cells<fixed_charge>, particles.get(), blocks, threads));
    std::printf("%6d x %-7d %11d %14d %12d %7d\n", blocks, threads, rounded, direct, binned, small);
    same = same && direct == 0 && binned == 0 && small == 0;
  }
  return same;
}

#endif

int main() {
  if (!example::find_gpu()) return 0;
#ifdef __CUDACC__
  if (!compare_launch_shapes()) return 1;
  std::puts("A grid of cells has the same bits for every launch shape.");
#endif
}

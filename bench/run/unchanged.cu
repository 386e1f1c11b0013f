// Racy kernels that know nothing of samebits, for unchanged.py to time with and without `samebits run`.
// Each kernel adds into float totals, and once more into double totals to check them.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

namespace {

void require(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  std::exit(1);
}

__device__ unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ unsigned scrambled(unsigned long long seed) {
  for (int round = 0; round < 2; ++round) seed = (seed ^ seed >> 29) * 0xBF58476D1CE4E5B9ULL + 1;
  return static_cast<unsigned>(seed >> 32);
}

// In (0, 1].
__device__ float uniform(unsigned long long seed) {
  return static_cast<float>(scrambled(seed) / 256 + 1) * 0x1p-24F;
}

struct inputs {
  const float* values;
  const int* keys;
  int bins;
  // Where attention leaves the gradients of its points and weights.
  float3* of_samples;
};

__global__ void draw(float* values, int* keys, int bins) {
  const unsigned long long at = thread_index();
  values[at] = sqrtf(-2 * logf(uniform(3 * at))) * cospif(2 * uniform(3 * at + 1));
  keys[at] = static_cast<int>(scrambled(3 * at + 2) % bins);
}

template <class T>
__global__ void one_total(inputs in, T* totals) {
  atomicAdd(totals, in.values[thread_index()]);
}

__device__ float warp_sum(float value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_down_sync(~0U, value, step);
  return value;
}

template <class T>
__global__ void warp_totals(inputs in, T* totals) {
  const float sum = warp_sum(in.values[thread_index()]);
  if (threadIdx.x % 32 == 0) atomicAdd(totals, sum);
}

template <class T>
__global__ void scatter(inputs in, T* totals) {
  atomicAdd(&totals[in.keys[thread_index()]], in.values[thread_index()]);
}

template <class T>
__global__ void rows(inputs in, T* totals) {
  atomicAdd(&totals[in.keys[thread_index() / 128] * 128 + thread_index() % 128], in.values[thread_index()]);
}

// A block takes 4,096 values, and sums them in shared memory first.
template <class T>
__global__ void private_bins(inputs in, T* totals) {
  __shared__ float bins[256];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (unsigned at = blockIdx.x * 4096 + threadIdx.x; at < (blockIdx.x + 1) * 4096; at += 256)
    atomicAdd(&bins[in.keys[at]], in.values[at]);
  __syncthreads();
  atomicAdd(&totals[threadIdx.x], bins[threadIdx.x]);
}

// Cloud in cell: a particle shares its charge among the eight corners of its cell.
template <class T>
__global__ void particles(inputs in, T* grid) {
  const unsigned at = thread_index();
  const float x = uniform(at * 3ULL), y = uniform(at * 3ULL + 1), z = uniform(at * 3ULL + 2);
  for (int corner = 0; corner < 8; ++corner) {
    const float share = (corner & 1 ? x : 1 - x) * (corner & 2 ? y : 1 - y) * (corner & 4 ? z : 1 - z);
    atomicAdd(&grid[in.keys[at] + corner % 2 + corner / 2 % 2 * 128 + corner / 4 * 128 * 128],
              in.values[at] * share);
  }
}

constexpr int tiles_across = 100;
constexpr int tile_count = tiles_across * 67;

// The backward pass of splatting. A block is a tile of 16 by 16 pixels, and walks the Gaussians of the nine
// tiles around it. Each pixel that a Gaussian covers adds to its nine gradients.
template <class T>
__global__ void __launch_bounds__(256) splatting(inputs in, T* gradients) {
  __shared__ float4 batch[256];
  __shared__ int numbers[256];
  const int per_tile = in.bins / tile_count;
  const float x = blockIdx.x % tiles_across * 16 + threadIdx.x % 16,
              y = blockIdx.x / tiles_across * 16 + threadIdx.x / 16;
  const float3 error{in.values[3 * thread_index()], in.values[3 * thread_index() + 1],
                     in.values[3 * thread_index() + 2]};
  float light = 1;
  for (int first = 0; first < 9 * per_tile; first += 256) {
    __syncthreads();
    const int own = first + threadIdx.x;
    const int tile = (blockIdx.x + own % 3 - 1 + (own / 3 % 3 - 1) * tiles_across + tile_count) % tile_count;
    const int drawn = numbers[threadIdx.x] = tile * per_tile + own / 9;
    batch[threadIdx.x] = {(tile % tiles_across + uniform(4 * drawn)) * 16,
                          (tile / tiles_across + uniform(4 * drawn + 1)) * 16,
                          0.01F + 0.1F * uniform(4 * drawn + 2), 0.1F * uniform(4 * drawn + 3)};
    __syncthreads();
    for (int each = 0; each < min(256, 9 * per_tile - first); ++each) {
      const auto [centre_x, centre_y, sharpness, opacity] = batch[each];
      const float dx = __fsub_rn(centre_x, x), dy = __fsub_rn(centre_y, y);
      const float falloff = __expf(-0.5F * sharpness * fmaf(dx, dx, dy * dy));
      // Whether this fuses with a later subtraction must not depend on T.
      const float alpha = __fmul_rn(opacity, falloff);
      if (alpha < 1 / 255.0F) continue;
      const float pull = light * (error.x + error.y + error.z) * falloff;
      const float terms[] = {
          alpha * light * error.x,         alpha * light * error.y,         alpha * light * error.z,
          pull * opacity * sharpness * dx, pull * opacity * sharpness * dy, pull * opacity * dx * dx,
          pull * opacity * dx * dy,        pull * opacity * dy * dy,        pull};
      for (int term = 0; term < 9; ++term) atomicAdd(&gradients[9 * numbers[each] + term], terms[term]);
      light *= 1 - alpha;
    }
  }
}

constexpr int queries = 17'821;

// The backward pass of deformable attention. A warp is one head of one query, and a lane is a channel. It
// samples four points near the query on each of four levels, and adds to the four pixels around each.
template <class T>
__global__ void attention(inputs in, T* gradients) {
  const int head = thread_index() / 32, query = head / 8 % queries, channel = thread_index() % 256;
  const float gradient = in.values[thread_index()];
  int start = head / 8 / queries * queries;
  for (int level = 0, height = 100, width = 134; level < 4;
       ++level, start += height * width, height = (height + 1) / 2, width = (width + 1) / 2) {
    for (int point = 0; point < 4; ++point) {
      const int sample = (head * 4 + level) * 4 + point;
      const float x =
          fminf(fmaxf(query % 134 / 134.0F * width + 2 * in.values[2 * sample], 0), width - 1.001F);
      const float y = fminf(fmaxf(query / 134 % 100 / 100.0F * height + 2 * in.values[2 * sample + 1], 0),
                            height - 1.001F);
      const float weight = uniform(sample) / 8, right = x - floorf(x), down = y - floorf(y);
      float3 of_sample{};
      for (int corner = 0; corner < 4; ++corner) {
        const int place =
            (start + (static_cast<int>(y) + corner / 2) * width + static_cast<int>(x) + corner % 2) * 256 +
            channel;
        const float share = (corner % 2 ? right : 1 - right) * (corner / 2 ? down : 1 - down);
        const float pixel = in.values[place];
        of_sample.x += (corner % 2 ? pixel : -pixel) * (corner / 2 ? down : 1 - down) * weight * width;
        of_sample.y += (corner / 2 ? pixel : -pixel) * (corner % 2 ? right : 1 - right) * weight * height;
        of_sample.z += share * pixel;
        atomicAdd(&gradients[place], share * weight * gradient);
      }
      of_sample = {warp_sum(of_sample.x * gradient), warp_sum(of_sample.y * gradient),
                   warp_sum(of_sample.z * gradient)};
      if (threadIdx.x % 32 == 0) in.of_samples[sample] = of_sample;
    }
  }
}

__global__ void nothing() {}

struct job {
  const char* name;
  void (*kernel)(inputs, float*);
  void (*reference)(inputs, double*);
  int blocks;
  int bins;
  std::size_t totals;
};

#define KERNELS(NAME) NAME<float>, NAME<double>

const job jobs[] = {
    {"one total", KERNELS(one_total), 1 << 16, 1, 1},
    {"warps to one total", KERNELS(warp_totals), 1 << 18, 1, 1},
    {"2^14 into 2^10", KERNELS(scatter), 1 << 6, 1 << 10, 1 << 10},
    {"2^24 into 256", KERNELS(scatter), 1 << 16, 256, 256},
    {"2^26 into 2^20", KERNELS(scatter), 1 << 18, 1 << 20, 1 << 20},
    {"2^26 into 2^24", KERNELS(scatter), 1 << 18, 1 << 24, 1 << 24},
    {"rows", KERNELS(rows), 1 << 18, 1 << 15, 1 << 22},
    {"particles", KERNELS(particles), 1 << 15, 126 << 14, 1 << 21},
    {"splatting 200,000", KERNELS(splatting), tile_count, 201'000, 9 * 201'000},
    {"splatting 10^6", KERNELS(splatting), tile_count, 1'005'000, 9 * 1'005'000},
    {"attention", KERNELS(attention), 2 * queries, 1, 2 * queries * 256},
    {"shared bins", KERNELS(private_bins), 1 << 12, 256, 256},
};

template <class T>
T* allocated(std::size_t length) {
  T* memory = nullptr;
  require(cudaMalloc(&memory, length * sizeof(T)));
  require(cudaMemset(memory, 0, length * sizeof(T)));
  return memory;
}

template <class T>
std::vector<T> downloaded(const T* values, std::size_t length) {
  std::vector<T> copy(length);
  require(cudaMemcpy(copy.data(), values, length * sizeof(T), cudaMemcpyDeviceToHost));
  return copy;
}

double free_mebibytes() {
  std::size_t free_bytes = 0, all_bytes = 0;
  require(cudaMemGetInfo(&free_bytes, &all_bytes));
  return static_cast<double>(free_bytes) / (1 << 20);
}

// The median of some launches, and whether they all gave the first one's totals.
std::pair<float, bool> timed(const job& one, const inputs& in, float* totals) {
  cudaEvent_t start, stop;
  require(cudaEventCreate(&start));
  require(cudaEventCreate(&stop));
  std::vector<float> times(one.totals < 1 << 12 && one.blocks < 1 << 12 ? 101 : 7), first;
  bool repeats = true;
  for (float& time : times) {
    require(cudaMemset(totals, 0, one.totals * sizeof(float)));
    require(cudaEventRecord(start));
    one.kernel<<<one.blocks, 256>>>(in, totals);
    require(cudaEventRecord(stop));
    require(cudaEventSynchronize(stop));
    require(cudaEventElapsedTime(&time, start, stop));
    if (&time == &times.front()) first = downloaded(totals, one.totals);
    if (&time == &times.back()) repeats = first == downloaded(totals, one.totals);
  }
  std::ranges::sort(times);
  return {times[times.size() / 2], repeats};
}

bool is_correctly_rounded(const job& one, const inputs& in, const float* totals) {
  double* const wide = allocated<double>(one.totals);
  one.reference<<<one.blocks, 256>>>(in, wide);
  const bool is_near = std::ranges::equal(
      downloaded(totals, one.totals), downloaded(wide, one.totals),
      [](float found, double sum) { return std::abs(found - sum) <= 0x1p-24 * std::abs(sum) + 1e-11; });
  require(cudaFree(wide));
  return is_near;
}

double launch_milliseconds() {
  double least = INFINITY;
  for (int round = 0; round < 100; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int launch = 0; launch < 500; ++launch) nothing<<<1, 1>>>();
    least = std::min(
        least,
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / 500);
    require(cudaDeviceSynchronize());
  }
  return least;
}

}  // namespace

// The arguments are parts of the names of jobs. By default it runs them all.
int main(int count, char** arguments) {
  float* const values = allocated<float>(1 << 26);
  int* const keys = allocated<int>(1 << 26);
  float3* const of_samples = allocated<float3>(2 * queries * 8 * 16);
  std::printf("{\"case\": \"a launch\", \"ms\": %g}\n", launch_milliseconds());
  const double free_at_first = free_mebibytes();
  for (const job& one : jobs) {
    const auto is_named = [&](const char* part) {
      return std::string(one.name).find(part) != std::string::npos;
    };
    if (count > 1 && std::none_of(arguments + 1, arguments + count, is_named)) continue;
    draw<<<(1 << 26) / 256, 256>>>(values, keys, one.bins);
    const inputs in{values, keys, one.bins, of_samples};
    float* const totals = allocated<float>(one.totals);
    const auto [time, repeats] = timed(one, in, totals);
    const double taken =
        free_at_first - free_mebibytes() - static_cast<double>(one.totals * sizeof(float)) / (1 << 20);
    std::printf(
        "{\"case\": \"%s\", \"ms\": %g, \"totals\": %zu, \"mebibytes\": %.0f, \"repeats\": %d, "
        "\"rounded_once\": %d}\n",
        one.name, time, one.totals, taken, repeats, is_correctly_rounded(one, in, totals));
    require(cudaFree(totals));
  }
}

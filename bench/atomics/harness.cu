#include "harness.cuh"

namespace bench {
namespace {

bool all_correct = true;

__device__ std::uint64_t mixed(std::uint64_t seed) {
  seed = (seed + 1) * 0x9e3779b97f4a7c15ULL;
  seed = (seed ^ seed >> 30) * 0xbf58476d1ce4e5b9ULL;
  seed = (seed ^ seed >> 27) * 0x94d049bb133111ebULL;
  return seed ^ seed >> 31;
}

// Between 0 and 1, and never either.
__device__ double fraction(std::uint64_t seed) {
  return (static_cast<double>(mixed(seed) >> 12) + 0.5) * 0x1p-52;
}

__device__ int key_for(std::int64_t i, int elements, int bins, key_shape shape) {
  const double draw = fraction(3 * i);
  if (shape == key_shape::equal) return bins / 2;
  if (shape == key_shape::sorted) return static_cast<int>(i * bins / elements);
  if (shape == key_shape::uniform) return static_cast<int>(draw * bins);
  // Zipf's law with exponent 1. An odd multiplier scatters the hot keys.
  const auto rank = static_cast<unsigned>(0.5 * pow(2.0 * bins + 1, draw) - 0.5);
  return static_cast<int>(rank * 2654435761U % bins);
}

__global__ void generate(int* keys, float* values, int elements, int bins, key_shape shape) {
  const std::int64_t i = element_index();
  keys[i] = key_for(i, elements, bins, shape);
  values[i] = static_cast<float>(sqrt(-2 * log(fraction(3 * i + 1))) * cospi(2 * fraction(3 * i + 2)));
}

double time_once(const std::function<void()>& run) {
  cudaEvent_t start, stop;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  check(cudaEventRecord(start));
  run();
  check(cudaGetLastError());
  check(cudaEventRecord(stop));
  check(cudaEventSynchronize(stop));
  float elapsed = 0;
  check(cudaEventElapsedTime(&elapsed, start, stop));
  check(cudaEventDestroy(start));
  check(cudaEventDestroy(stop));
  return elapsed;
}

double median(std::vector<double> times) {
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

}  // namespace

input::input(int elements, int bins, key_shape shape)
    : elements(elements), bins(bins), shape(shape), keys(elements), values(elements) {
  generate<<<blocks(), block_size>>>(keys.data(), values.data(), elements, bins, shape);
}

timings time_both(const std::function<void()>& ours, const std::function<void()>& peer) {
  const int rounds = time_once(ours) + time_once(peer) > 10 ? 3 : 21;
  std::vector<double> ours_ms;
  std::vector<double> peer_ms;
  for (int round = 0; round < rounds; ++round) {
    ours_ms.push_back(time_once(ours));
    peer_ms.push_back(time_once(peer));
  }
  return {median(ours_ms), median(peer_ms)};
}

void report(const input& data, const outcome& result) {
  const char* const shapes[] = {"uniform", "skewed", "equal", "sorted"};
  const bool faster = result.allowed < 1;
  std::printf(
      R"({"row":"%s","case":"%s","keys":"%s","bins":%d,"elements":%d,"ours_ms":%.4f,"peers_ms":{"%s":%.4f},)"
      R"("limit_ms":%.4f,"bar":"%g x %s %s","correct":%s})"
      "\n",
      result.row.c_str(), result.name.c_str(), shapes[static_cast<int>(data.shape)], data.bins, data.elements,
      result.times.ours_ms, result.peer.c_str(), result.times.peer_ms, result.allowed * result.times.peer_ms,
      faster ? 1 / result.allowed : result.allowed, faster ? "faster than" : "the time of",
      result.peer.c_str(), result.correct ? "true" : "false");
  std::fflush(stdout);
  all_correct = all_correct && result.correct;
}

bool all_were_correct() { return all_correct; }

}  // namespace bench

// Scatter-add of 2^26 scalars, beside atomicAdd in global and in shared memory.
#include "harness/cuda/harness.hpp"

namespace bench {
namespace {

// Against atomicAdd, the bar is for uniform keys, and the other shapes may take 1.5 times its limit.
void scatters(const session& run, dtype type, std::initializer_list<std::int64_t> sizes, double factor,
              const std::string& peer = "atomicAdd") {
  const buffer keys = run.array(dtype::int32, {1 << 26});
  const buffer values = run.array(type, keys.shape());
  fill_values(values);
  for (const std::int64_t bins : sizes) {
    bar uniform_bar;
    for (const key_shape shape : key_shapes) {
      const bench_case what{count_text(bins) + " bins", shape, bins, keys.size()};
      if (!run.wants(what)) continue;
      fill_keys(keys, bins, shape);
      const buffer peer_out = run.array(type, {bins});
      const our_call ours = [&](const context& gpu, const buffer& out) {
        samebits::scatter(gpu, values, keys, out);
      };
      const measurement measured = run.measure(
          what, ours, run.array(type, {bins}), strategy::segments,
          {{"atomicAdd", atomic_scatter(values, keys, peer_out)},
           {"shared atomicAdd", bins <= 4096 ? atomic_scatter(values, keys, peer_out, true) : work{}},
           {"read", read_only({values, keys})}});
      const bar own_bar = measured.within_or_read(factor, {peer.c_str()});
      if (shape == key_shape::uniform) uniform_bar = own_bar;
      const bool has_own = shape == key_shape::uniform || peer != "atomicAdd";
      run.report(measured, has_own ? own_bar : bar{1.5 * uniform_bar.limit_ms, "1.5 x the uniform limit"});
    }
  }
}

// 2^26 float32 into 16 to 4,096 bins.
BENCHMARK(scatter, few_bins) { scatters(run, dtype::float32, {16, 256, 4096}, 2, "read"); }

// 2^26 float32 into 2^16 to 2^24 bins.
BENCHMARK(scatter, many_bins) {
  scatters(run, dtype::float32, {1 << 16, 1 << 20}, 1);
  scatters(run, dtype::float32, {1 << 24}, 1.3);
}

// 2^26 float64 into 16 to 2^24 bins.
BENCHMARK(scatter, float64) {
  scatters(run, dtype::float64, {16, 256, 4096, 1 << 16, 1 << 20, 1 << 24}, 1.5);
}

}  // namespace
}  // namespace bench

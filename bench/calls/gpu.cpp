// What a small call costs from C++.
#include "harness/cuda/harness.hpp"

namespace bench {
namespace {

// A sum and a scatter of 1,000 elements, until the result is ready, beside CUB's sum.
BENCHMARK(calls, cpp) {
  run.to_result = true;
  const buffer values = run.array(dtype::float32, {1000});
  const buffer keys = run.array(dtype::int32, values.shape());
  fill_values(values);
  const std::map<std::string, work> peers{{"CUB", cub_sum(values, run.array(dtype::float32, {}))}};
  const auto time = [&](const bench_case& what, const our_call& ours) {
    if (!run.wants(what)) return;
    const measurement measured =
        run.measure(what, ours, run.array(dtype::float32, {what.bins}), strategy::private_bins, peers);
    run.report(measured, measured.within(2, {"CUB"}));
  };
  time({"sum", {}, 1, 1000}, [&](const context& gpu, const buffer& out) { samebits::sum(gpu, values, out); });
  for (const key_shape shape : key_shapes) {
    fill_keys(keys, 256, shape);
    time({"256 bins", shape, 256, 1000},
         [&](const context& gpu, const buffer& out) { samebits::scatter(gpu, values, keys, out); });
  }
}

}  // namespace
}  // namespace bench

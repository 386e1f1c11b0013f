// Histograms with even bins, beside reading their input.
#include "harness/cuda/harness.hpp"

namespace bench {
namespace {

// Checked against listed edges, which are searched rather than computed.
void histogram(const session& run, const std::vector<buffer>& inputs, std::int64_t bins, int axes,
               bool weighted, key_shape shape) {
  const std::string label =
      (axes == 2 ? "100 x 100" : count_text(bins)) + (weighted ? " bins, weighted" : " bins");
  const bench_case what{label, shape, axes == 2 ? bins * bins : bins, inputs[0].size()};
  if (!run.wants(what)) return;
  std::vector<buffer> read(inputs.begin(), inputs.begin() + axes);
  for (int axis = 0; axis < axes; ++axis) fill_coordinates(inputs[axis], bins, shape, axis);
  const std::vector<samebits::array_view> coordinates(read.begin(), read.end());
  samebits::histogram_options options;
  if (weighted) options.weights = read.emplace_back(inputs[2]);

  const samebits::even_bins even{bins, -5, 5, dtype::float32};
  const buffer edges = buffer::from_host(run.gpu, samebits::histogram_edges(even));
  const our_call ours = [&](const context& gpu, const buffer& out) {
    const samebits::axis along = &gpu == &run.gpu ? samebits::axis(even) : samebits::listed_bins{edges};
    samebits::histogramdd(gpu, coordinates, std::vector(axes, along), out, options);
  };
  const buffer out = run.array(weighted ? dtype::float32 : dtype::int64,
                               axes == 2 ? samebits::extents{bins, bins} : samebits::extents{bins});
  const measurement measured = run.measure(what, ours, out, strategy::partition, {{"read", read_only(read)}});
  run.report(measured, measured.within(weighted || axes == 2 ? 2 : 1.5, {"read"}));
}

// 2^28 float32 in 100 to 10,000 even bins on one or two axes, beside reading them.
BENCHMARK(histogram, even) {
  const auto make = [&] { return run.array(dtype::float32, {1 << 28}); };
  const std::vector inputs{make(), make(), make()};
  fill_values(inputs[2]);
  for (const bool weighted : {false, true}) {
    for (const auto& [bins, axes] : {std::pair{100, 1}, {1000, 1}, {10000, 1}, {100, 2}}) {
      for (const key_shape shape : key_shapes) histogram(run, inputs, bins, axes, weighted, shape);
    }
  }
}

}  // namespace
}  // namespace bench

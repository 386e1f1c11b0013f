// Sums of whole arrays, beside CUB and a plain kernel.
#include "harness/cuda/harness.hpp"

namespace bench {
namespace {

void whole_sum(const session& run, dtype type, int spread, double factor) {
  const bench_case what{std::string(name_of(type)), {}, 1, gibibyte / size_of(type)};
  if (!run.wants(what)) return;
  const buffer values = run.array(type, {what.elements});
  fill_values(values, spread);
  const our_call ours = [&](const context& gpu, const buffer& out) { samebits::sum(gpu, values, out); };
  const measurement measured =
      run.measure(what, ours, run.array(type, {}), strategy::private_bins,
                  {{"CUB", cub_sum(values, run.array(type, {}))}, {"read", read_only({values})}});
  run.report(measured, measured.within_or_read(factor, {"CUB"}));
}

// 1 GiB of floats, beside CUB.
BENCHMARK(sum, whole) {
  whole_sum(run, dtype::float32, 0, 1.05);
  whole_sum(run, dtype::float64, 0, 1.05);
}

// 1 GiB of floats whose exponents span hundreds, beside CUB.
BENCHMARK(sum, wide_spread) {
  whole_sum(run, dtype::float32, 100, 1.1);
  whole_sum(run, dtype::float64, 500, 3);
}

// add_sum of 2^28 float32, beside a vector add.
BENCHMARK(sum, add_sum) {
  const bench_case what{"float32", {}, 1, 1 << 28};
  if (!run.wants(what)) return;
  const auto make = [&] { return run.array(dtype::float32, {what.elements}); };
  const buffer a = make(), b = make(), our_sums = make(), peer_sums = make();
  fill_values(a, 0, 1);
  fill_values(b, 0, 2);
  const work add = vector_add(a, b, peer_sums);
  add();
  const our_call ours = [&](const context& gpu, const buffer& out) {
    // The check sums what the peer wrote, by another strategy.
    if (&gpu != &run.gpu) return samebits::sum(gpu, peer_sums, out);
    samebits::add_sum(gpu, a, b, out, {.out = our_sums.view()});
  };
  measurement measured = run.measure(what, ours, run.array(dtype::float32, {}), strategy::private_bins,
                                     {{"vector add", add}, {"read", read_only({a, b})}});
  measured.correct = measured.correct && same_bytes(our_sums, peer_sums);
  run.report(measured, measured.within_or_read(1.1, {"vector add"}));
}

}  // namespace
}  // namespace bench

// Sweeps that show cliffs, and time the strategies that the planner passed over. They have no bars.
#include "harness/cuda/harness.hpp"

namespace bench {
namespace {

// Scatter-adds the values, or counts the keys if there are none.
void compare_strategies(const session& run, const bench_case& what, const buffer& keys, const buffer* values,
                        bool with_atomics) {
  if (!run.wants(what)) return;
  fill_keys(keys, what.bins, *what.keys);
  const our_call ours = [&](const context& gpu, const buffer& out) {
    values != nullptr ? samebits::scatter(gpu, *values, keys, out) : samebits::bincount(gpu, keys, out);
  };
  const auto make_out = [&] {
    return run.array(values != nullptr ? values->type() : dtype::int64, {what.bins});
  };
  const buffer spare = make_out();
  const auto forced = [&](strategy method) -> work {
    return [&, gpu = run.forcing(method)] { ours(gpu, spare); };
  };
  std::map<std::string, work> peers{
      {"read", read_only(values != nullptr ? std::vector{keys, *values} : std::vector{keys})}};
  if (with_atomics) peers["atomicAdd"] = atomic_scatter(*values, keys, spare);
  if (what.keys == key_shape::uniform) {
    peers["forced partition"] = forced(strategy::partition);
    if (what.bins <= 1 << 18) peers["forced private_bins"] = forced(strategy::private_bins);
    if (what.bins <= 4096 && what.elements <= 1 << 17)
      peers["forced single_block"] = forced(strategy::single_block);
  }
  run.report(run.measure(what, ours, make_out(), strategy::segments, peers));
}

// Sums and counts of 2^26 elements in 1 to 2^24 bins, by each strategy.
BENCHMARK(sweeps, bins) {
  const buffer keys = run.array(dtype::int32, {1 << 26});
  const buffer values = run.array(dtype::float32, keys.shape());
  fill_values(values);
  for (const key_shape shape : key_shapes) {
    for (std::int64_t bins = 1; bins <= 1 << 24; bins *= bins < 4096 ? 4 : 2) {
      compare_strategies(run, {"sum, " + count_text(bins) + " bins", shape, bins, keys.size()}, keys, &values,
                         true);
      compare_strategies(run, {"count, " + count_text(bins) + " bins", shape, bins, keys.size()}, keys,
                         nullptr, false);
    }
  }
}

// Sums of 1,000 to 2^30 elements by key, by each strategy.
BENCHMARK(sweeps, lengths) {
  for (const std::int64_t length :
       {1000, 1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20, 1 << 22, 1 << 24, 1 << 27, 1 << 30}) {
    const buffer keys = run.array(dtype::int32, {length});
    const buffer values = run.array(dtype::float32, keys.shape());
    fill_values(values);
    for (const std::int64_t bins : {256, 1 << 14, 1 << 20}) {
      for (const key_shape shape : key_shapes) {
        const std::string label = count_text(length) + " into " + count_text(bins);
        compare_strategies(run, {label, shape, bins, length}, keys, &values,
                           shape == key_shape::uniform && length < 1 << 27);
      }
    }
  }
}

// Sums by key of values whose exponents span hundreds, by each strategy.
BENCHMARK(sweeps, spreads) {
  const buffer keys = run.array(dtype::int32, {1 << 26});
  for (const auto& [type, spread] : {std::pair{dtype::float32, 100}, {dtype::float64, 500}}) {
    const buffer values = run.array(type, keys.shape());
    fill_values(values, spread);
    for (const std::int64_t bins : {256, 4096, 1 << 14, 1 << 20}) {
      for (const key_shape shape : {key_shape::uniform, key_shape::skewed, key_shape::equal}) {
        const std::string label =
            std::string(name_of(type)) + " x 2^" + std::to_string(spread) + ", " + count_text(bins) + " bins";
        compare_strategies(run, {label, shape, bins, keys.size()}, keys, &values,
                           shape == key_shape::uniform);
      }
    }
  }
}

}  // namespace
}  // namespace bench

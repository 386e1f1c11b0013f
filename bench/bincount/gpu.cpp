// Counts of 1 GiB of keys, beside CUB and atomicAdd.
#include "harness/cuda/harness.hpp"

namespace bench {
namespace {

void counts(const session& run, dtype key_type, std::initializer_list<std::int64_t> sizes,
            bar (*bar_of)(const measurement&)) {
  const buffer keys = run.array(key_type, {gibibyte / size_of(key_type)});
  for (const std::int64_t bins : sizes) {
    for (const key_shape shape : key_shapes) {
      const bench_case what{count_text(bins) + " bins", shape, bins, keys.size()};
      if (!run.wants(what)) continue;
      fill_keys(keys, bins, shape);
      const buffer out = run.array(dtype::int64, {bins});
      const buffer peer_out = run.array(dtype::uint32, {bins});
      const our_call ours = [&](const context& gpu, const buffer& into) {
        samebits::bincount(gpu, keys, into);
      };
      measurement measured =
          run.measure(what, ours, out, bins > 32768 ? strategy::segments : strategy::partition,
                      {{"CUB", cub_count(keys, peer_out)},
                       {"atomicAdd", key_type == dtype::int32 ? atomic_count(keys, peer_out) : work{}},
                       {"read", read_only({keys})}});
      measured.correct = measured.correct && (run.alone || same_counts(out, peer_out));
      run.report(measured, bar_of(measured));
    }
  }
}

// 2^30 bytes, beside CUB.
BENCHMARK(bincount, bytes) {
  counts(run, dtype::uint8, {256},
         [](const measurement& measured) { return measured.within(1.2, {"read"}); });
}

// 2^28 int32 in 16 to 32,768 bins.
BENCHMARK(bincount, few_bins) {
  counts(run, dtype::int32, {16, 256, 4096, 32768},
         [](const measurement& measured) { return measured.within(1.1, {"read"}); });
}

// 2^28 int32 in 2^16 to 2^24 bins.
BENCHMARK(bincount, many_bins) {
  counts(run, dtype::int32, {1 << 16, 1 << 20, 1 << 24}, [](const measurement& measured) {
    return measured.within_or_read(measured.what.keys == key_shape::uniform ? 1 / 1.5 : 1,
                                   {"atomicAdd", "CUB"});
  });
}

}  // namespace
}  // namespace bench

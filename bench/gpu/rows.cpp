// The rows whose peers are CUDA kernels and CUB. Those whose peers are Python libraries are in frameworks.py.
#include <algorithm>

#include "harness.hpp"

namespace bench {
namespace {

using samebits::buffer;
using samebits::context;
using samebits::dtype;

constexpr std::int64_t gibibyte = 1 << 30;

// No bar asks for less than this multiple of reading the inputs.
double no_less_than_read(const measurement& measured, double limit_ms) {
  return std::max(limit_ms, 1.05 * measured.peers_ms.at("read"));
}

void report_against(const measurement& measured, const std::string& peer, double factor) {
  std::string times = std::to_string(factor);
  times.erase(times.find_last_not_of("0.") + 1);
  report(measured, times + " x " + peer, no_less_than_read(measured, factor * measured.peers_ms.at(peer)));
}

void whole_sum(const session& run, const std::string& row, dtype type, int spread, double factor) {
  const bench_case what{row, std::string(name_of(type)), {}, 1, gibibyte / size_of(type)};
  if (!run.wants(what)) return;
  const buffer values = run.array(type, {what.elements});
  fill_values(values, spread);
  const our_call ours = [&](const context& gpu, const buffer& out) { samebits::sum(gpu, values, out); };
  report_against(run.measure(what, ours, run.array(type, {}), strategy::private_bins,
                             {{"CUB", cub_sum(values, run.array(type, {}))}, {"read", read_only({values})}}),
                 "CUB", factor);
}

void add_then_sum(const session& run) {
  const bench_case what{"G3", "float32", {}, 1, 1 << 28};
  const auto make = [&] { return run.array(dtype::float32, {what.elements}); };
  const std::array arrays{make(), make(), make(), make()};
  const auto& [a, b, our_sums, peer_sums] = arrays;
  fill_values(a, 0, 1);
  fill_values(b, 0, 2);
  const our_call ours = [&](const context& gpu, const buffer& out) {
    // The check sums what the peer wrote, by another strategy.
    if (&gpu != &run.gpu) return samebits::sum(gpu, arrays[3], out);
    samebits::add_sum(gpu, arrays[0], arrays[1], out, {.out = arrays[2].view()});
  };
  measurement measured =
      run.measure(what, ours, run.array(dtype::float32, {}), strategy::private_bins,
                  {{"vector add", vector_add(a, b, peer_sums)}, {"read", read_only({a, b})}});
  measured.correct = measured.correct && same_bytes(our_sums, peer_sums);
  report_against(measured, "vector add", 1.1);
}

// Calls judge(measurement) for each number of bins and each key shape, uniform first.
template <class Judge>
void counts(const session& run, const std::string& row, dtype key_type,
            std::initializer_list<std::int64_t> sizes, Judge&& judge) {
  const buffer keys = run.array(key_type, {gibibyte / size_of(key_type)});
  for (const std::int64_t bins : sizes) {
    for (const key_shape shape : key_shapes) {
      const bench_case what{row, count_text(bins) + " bins", shape, bins, keys.size()};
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
      measured.correct = measured.correct && same_counts(out, peer_out);
      judge(measured);
    }
  }
}

void judge_many_counts(const measurement& measured) {
  const peer_times& peers = measured.peers_ms;
  const double better =
      std::min(peers.at("atomicAdd"), peers.contains("CUB") ? peers.at("CUB") : peers.at("atomicAdd"));
  const bool uniform = measured.what.keys == key_shape::uniform;
  report(measured, uniform ? "1.5 x faster than the better peer" : "1 x the better peer",
         no_less_than_read(measured, better / (uniform ? 1.5 : 1)));
}

// Uniform keys may take `factor` x the peer, and the other shapes `others` x that.
void scatters(const session& run, const std::string& row, dtype type,
              std::initializer_list<std::int64_t> sizes, const std::string& peer, const std::string& factor,
              bool others_follow_uniform) {
  const buffer keys = run.array(dtype::int32, {1 << 26});
  const buffer values = run.array(type, keys.shape());
  fill_values(values);
  for (const std::int64_t bins : sizes) {
    std::optional<double> uniform_limit;
    for (const key_shape shape : key_shapes) {
      const bench_case what{row, count_text(bins) + " bins", shape, bins, keys.size()};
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
      if (shape != key_shape::uniform && others_follow_uniform) {
        report(measured, "1.5 x the uniform limit",
               uniform_limit ? std::optional(1.5 * *uniform_limit) : std::nullopt);
        continue;
      }
      uniform_limit = no_less_than_read(measured, std::stod(factor) * measured.peers_ms.at(peer));
      report(measured, std::string(factor).append(" x ").append(peer), uniform_limit);
    }
  }
}

// Checked against listed edges, which are searched rather than computed.
void histogram(const session& run, const std::vector<buffer>& inputs, std::int64_t bins, int axes,
               bool weighted, key_shape shape) {
  const std::string label =
      (axes == 2 ? "100 x 100" : count_text(bins)) + (weighted ? " bins, weighted" : " bins");
  const bench_case what{"G13", label, shape, axes == 2 ? bins * bins : bins, inputs[0].size()};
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
  report_against(run.measure(what, ours, out, strategy::partition, {{"read", read_only(read)}}), "read",
                 weighted || axes == 2 ? 2 : 1.5);
}

void histograms(const session& run) {
  const auto make = [&] { return run.array(dtype::float32, {1 << 28}); };
  const std::vector inputs{make(), make(), make()};
  fill_values(inputs[2]);
  for (const bool weighted : {false, true}) {
    for (const auto& [bins, axes] : {std::pair{100, 1}, {1000, 1}, {10000, 1}, {100, 2}}) {
      for (const key_shape shape : key_shapes) histogram(run, inputs, bins, axes, weighted, shape);
    }
  }
}

void small_calls(session run) {
  run.to_result = true;
  const buffer values = run.array(dtype::float32, {1000});
  const buffer keys = run.array(dtype::int32, values.shape());
  fill_values(values);
  const std::map<std::string, work> peers{{"CUB", cub_sum(values, run.array(dtype::float32, {}))}};
  const auto time = [&](const bench_case& what, const our_call& ours) {
    const measurement measured =
        run.measure(what, ours, run.array(dtype::float32, {what.bins}), strategy::private_bins, peers);
    report(measured, "2 x CUB", 2 * measured.peers_ms.at("CUB"));
  };
  time({"G14", "sum", {}, 1, 1000},
       [&](const context& gpu, const buffer& out) { samebits::sum(gpu, values, out); });
  for (const key_shape shape : key_shapes) {
    fill_keys(keys, 256, shape);
    time({"G14", "256 bins", shape, 256, 1000},
         [&](const context& gpu, const buffer& out) { samebits::scatter(gpu, values, keys, out); });
  }
}

}  // namespace

row_table bar_rows() {
  const auto against_read = [](double factor) {
    return [factor](const measurement& measured) { report_against(measured, "read", factor); };
  };
  return {
      {"G1",
       [](const session& run) {
         whole_sum(run, "G1", dtype::float32, 0, 1.05);
         whole_sum(run, "G1", dtype::float64, 0, 1.05);
       }},
      {"G2",
       [](const session& run) {
         whole_sum(run, "G2", dtype::float32, 100, 1.1);
         whole_sum(run, "G2", dtype::float64, 500, 3);
       }},
      {"G3", add_then_sum},
      {"G4", [=](const session& run) { counts(run, "G4", dtype::uint8, {256}, against_read(1.2)); }},
      {"G5",
       [=](const session& run) {
         counts(run, "G5", dtype::int32, {16, 256, 4096, 32768}, against_read(1.1));
       }},
      {"G6",
       [](const session& run) {
         counts(run, "G6", dtype::int32, {1 << 16, 1 << 20, 1 << 24}, judge_many_counts);
       }},
      {"G7",
       [](const session& run) {
         scatters(run, "G7", dtype::float32, {16, 256, 4096}, "read", "2", false);
       }},
      {"G8",
       [](const session& run) {
         scatters(run, "G8", dtype::float32, {1 << 16, 1 << 20}, "atomicAdd", "1", true);
       }},
      {"G9",
       [](const session& run) { scatters(run, "G9", dtype::float32, {1 << 24}, "atomicAdd", "1.3", true); }},
      {"G10",
       [](const session& run) {
         scatters(run, "G10", dtype::float64, {16, 256, 4096, 1 << 16, 1 << 20, 1 << 24}, "atomicAdd", "1.5",
                  true);
       }},
      {"G13", histograms},
      {"G14", small_calls},
  };
}

}  // namespace bench

// Timing, checking and reporting one case at a time, for the benchmarks in C++ and CUDA.
#pragma once

#include <cuda_runtime_api.h>

#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "core/plans/strategy.hpp"
#include "inputs.hpp"
#include "peers.hpp"

namespace bench {

using samebits::buffer;
using samebits::context;
using samebits::dtype;
using samebits::detail::strategy;

inline constexpr std::int64_t gibibyte = 1 << 30;

void check(cudaError_t status);

// Our call, into a given output.
using our_call = std::function<void(const context&, const buffer&)>;

struct bench_case {
  std::string label;
  std::optional<key_shape> keys;
  std::int64_t bins = 1;
  std::int64_t elements = 0;
};

// The most that we may take, and that rule in words. The limit is NaN where there is none.
struct bar {
  double limit_ms = NAN;
  std::string words;
};

struct measurement {
  bench_case what;
  double ours_ms = 0;
  std::map<std::string, double> peers_ms;
  bool correct = false;
  std::optional<double> host_ms = std::nullopt;
  std::optional<int> launches = std::nullopt;

  // A multiple of the time of the fastest of these peers that was timed.
  bar within(double factor, std::initializer_list<const char*> peers, double plus_us = 0) const;
  // The same, but no less than 1.05 times the peer that only reads the inputs.
  bar within_or_read(double factor, std::initializer_list<const char*> peers) const;
};

struct session {
  context gpu = context::cuda();
  std::string benchmark;
  // Only cases whose label and key shape, joined by a space, match this regular expression are run.
  std::string only;
  // For a profiler: everything runs once.
  bool once = false;
  // For comparing two builds or tunings: `measure` times no peer.
  bool alone = false;
  // Times by the host's clock, from before the call until the result is ready.
  bool to_result = false;
  // Times by the host's clock, over a loop of calls with one wait at its end.
  bool in_loop = false;
  // The everyday scatters.
  std::vector<std::string> jobs;

  bool wants(const bench_case& what) const;
  buffer array(dtype type, const samebits::extents& shape) const { return {gpu, type, shape}; }
  context forcing(strategy method) const;

  // The median, after a warm-up.
  double milliseconds(const work& timed) const;

  // The host's part of a call in a loop.
  double milliseconds_to_queue(const work& timed) const;

  // Times our call and the peers, then compares our result with what another strategy gives.
  measurement measure(const bench_case& what, const our_call& ours, const buffer& out, strategy other,
                      const std::map<std::string, work>& peers) const;

  // For kernels, whose caller checks the result. The two take turns, so a drifting clock favours neither.
  measurement in_turns(const bench_case& what, const work& ours, const char* name, const work& peer) const;

  // Prints one line of JSON.
  void report(const measurement& measured, const bar& held_to = {}) const;
};

// 2^20 for large powers of two, and plain digits otherwise.
std::string count_text(std::int64_t count);

// By name.
std::map<std::string, void (*)(session)>& benchmarks();

}  // namespace bench

// Starts the function of the benchmark folder/name, whose argument is `run`.
#define BENCHMARK(folder, name)                                               \
  void folder##_##name(session run);                                          \
  [[maybe_unused]] const bool has_##folder##_##name =                         \
      bench::benchmarks().emplace(#folder "/" #name, folder##_##name).second; \
  void folder##_##name(session run)

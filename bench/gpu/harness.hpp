// Timing, checking and reporting one case at a time.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "core/plans/strategy.hpp"
#include "inputs.hpp"
#include "peers.hpp"

namespace bench {

using samebits::detail::strategy;

void check(cudaError_t status);

// Our call, into a given output.
using our_call = std::function<void(const samebits::context&, const samebits::buffer&)>;
using peer_times = std::map<std::string, double>;

struct bench_case {
  std::string row;
  std::string label;
  std::optional<key_shape> keys;
  std::int64_t bins = 1;
  std::int64_t elements = 0;
};

struct measurement {
  bench_case what;
  double ours_ms = 0;
  peer_times peers_ms;
  bool correct = false;
  std::optional<double> host_ms = std::nullopt;
  std::optional<int> launches = std::nullopt;
};

struct session {
  samebits::context gpu = samebits::context::cuda();
  // Only cases whose label and key shape, joined by a space, match this regular expression are run.
  std::string only;
  // For a profiler: everything runs once.
  bool once = false;
  // Times by the host's clock, from before the call until the result is ready.
  bool to_result = false;
  // Times by the host's clock, over a loop of calls with one wait at its end.
  bool in_loop = false;
  // The everyday scatters.
  std::vector<std::string> jobs;

  bool wants(const bench_case& what) const;
  samebits::buffer array(samebits::dtype type, const samebits::extents& shape) const {
    return {gpu, type, shape};
  }

  // The median, after a warm-up.
  double milliseconds(const work& timed) const;

  // The host's part of a call in a loop.
  double milliseconds_to_queue(const work& timed) const;

  // Times our call and the peers, then compares our result with what another strategy gives.
  measurement measure(const bench_case& what, const our_call& ours, const samebits::buffer& out,
                      strategy other, const std::map<std::string, work>& peers) const;

  samebits::context forcing(strategy method) const;
};

// Prints one line of JSON. A case with no bar has no limit.
void report(const measurement& measured, const std::string& bar = "",
            std::optional<double> limit_ms = std::nullopt);

// 2^20 for large powers of two, and plain digits otherwise.
std::string count_text(std::int64_t count);

using row_table = std::map<std::string, std::function<void(const session&)>>;
row_table bar_rows();
row_table everyday_rows();
row_table sweep_rows();

}  // namespace bench

// Scatters of the sizes that real programs have. The jobs come from everyday_jobs.py, as options.
#include <algorithm>
#include <sstream>

#include "harness.hpp"

namespace bench {
namespace {

using samebits::buffer;
using samebits::context;
using samebits::dtype;

constexpr double microsecond = 1e-3;

struct everyday_job {
  bench_case what;
  std::int64_t rows = 0;
  std::int64_t width = 0;
  dtype type = dtype::float32;
};

// name:rows:width:bins:keys:dtype
everyday_job parse_job(const std::string& row, const std::string& text) {
  std::vector<std::string> fields;
  std::istringstream stream(text);
  for (std::string field; std::getline(stream, field, ':');) fields.push_back(field);
  everyday_job job{{row, fields.at(0), key_shape_named(fields.at(4)), std::stoll(fields.at(3))},
                   std::stoll(fields.at(1)),
                   std::stoll(fields.at(2))};
  job.what.elements = job.rows * job.width;
  for (const dtype type : {dtype::float64, dtype::bfloat16}) {
    if (fields.at(5) == name_of(type)) job.type = type;
  }
  return job;
}

// The nodes of a graph that the call is captured into.
int launches_of(const our_call& ours, const buffer& out) {
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  check(cudaStreamCreate(&stream));
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  ours(context::cuda(stream), out);
  check(cudaStreamEndCapture(stream, &graph));
  std::size_t count = 0;
  check(cudaGraphGetNodes(graph, nullptr, &count));
  std::vector<cudaGraphNode_t> nodes(count);
  check(cudaGraphGetNodes(graph, nodes.data(), &count));
  const auto launches = std::ranges::count_if(nodes, [](cudaGraphNode_t node) {
    cudaGraphNodeType type{};
    check(cudaGraphNodeGetType(node, &type));
    return type != cudaGraphNodeTypeMemAlloc && type != cudaGraphNodeTypeMemFree;
  });
  check(cudaGraphDestroy(graph));
  check(cudaStreamDestroy(stream));
  return static_cast<int>(launches);
}

void measure_job(session run, const everyday_job& job, bool is_grouped) {
  run.in_loop = true;
  const buffer values = run.array(job.type, {job.rows, job.width});
  const buffer keys = run.array(dtype::int64, {job.rows});
  const buffer out = run.array(job.type, {job.what.bins, job.width});
  fill_values(values);
  fill_index(keys, job.what.bins, job.what.keys.value_or(key_shape::uniform));
  const samebits::grouping groups(run.gpu, keys, job.what.bins);
  const our_call ours = [&](const context& gpu, const buffer& into) {
    is_grouped ? scatter(gpu, values, groups, into) : scatter(gpu, values, keys, into);
  };
  measurement measured =
      run.measure(job.what, ours, out, strategy::partition, racy_row_scatters(values, keys, out));
  measured.host_ms = run.milliseconds_to_queue([&] { ours(run.gpu, out); });
  measured.launches = launches_of(ours, out);

  const double racy =
      std::ranges::min_element(measured.peers_ms, {}, &peer_times::value_type::second)->second;
  if (is_grouped) return report(measured, "1.1 x racy atomics + 3 us", 1.1 * racy + 3 * microsecond);
  if (job.width >= 64) return report(measured, "racy atomics + 8 us", racy + 8 * microsecond);
  report(measured, "1.5 x racy atomics + 8 us", 1.5 * racy + 8 * microsecond);
}

}  // namespace

row_table everyday_rows() {
  row_table rows;
  for (const std::string row : {"E1", "E3"}) {
    rows[row] = [row](const session& run) {
      for (const std::string& text : run.jobs) {
        if (const everyday_job job = parse_job(row, text); run.wants(job.what))
          measure_job(run, job, row == "E3");
      }
    };
  }
  return rows;
}

}  // namespace bench

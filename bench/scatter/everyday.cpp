// Scatters of the sizes that real programs have. The jobs come from jobs.py, as options.
#include <algorithm>
#include <sstream>
#include <utility>

#include "api/engine.hpp"
#include "core/plans/gpu_plan.hpp"
#include "harness/cuda/harness.hpp"

namespace bench {
namespace {

struct everyday_job {
  bench_case what;
  std::int64_t rows = 0;
  std::int64_t width = 0;
  dtype type = dtype::float32;
};

// name:rows:width:bins:keys:dtype
everyday_job parse_job(const std::string& text) {
  std::vector<std::string> fields;
  std::istringstream stream(text);
  for (std::string field; std::getline(stream, field, ':');) fields.push_back(field);
  everyday_job job{{fields.at(0), key_shape_named(fields.at(4)), std::stoll(fields.at(3))},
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

struct job_arrays {
  buffer values, keys, out;

  job_arrays(const session& run, const everyday_job& job)
      : values(run.array(job.type, {job.rows, job.width})),
        keys(run.array(dtype::int64, {job.rows})),
        out(run.array(job.type, {job.what.bins, job.width})) {
    fill_values(values);
    fill_index(keys, job.what.bins, job.what.keys.value_or(key_shape::uniform));
  }
};

void beside_atomics(session run, bool is_grouped) {
  run.in_loop = true;
  for (const std::string& text : run.jobs) {
    const everyday_job job = parse_job(text);
    if (!run.wants(job.what)) continue;
    const job_arrays data(run, job);
    const samebits::grouping groups(run.gpu, data.keys, job.what.bins);
    const our_call ours = [&](const context& gpu, const buffer& into) {
      is_grouped ? scatter(gpu, data.values, groups, into) : scatter(gpu, data.values, data.keys, into);
    };
    measurement measured = run.measure(job.what, ours, data.out, strategy::partition,
                                       racy_row_scatters(data.values, data.keys, data.out));
    measured.host_ms = run.milliseconds_to_queue([&] { ours(run.gpu, data.out); });
    measured.launches = launches_of(ours, data.out);
    const double factor = is_grouped ? 1.1 : job.width >= 64 ? 1 : 1.5;
    run.report(measured, measured.within(factor, {"atomics", "vector atomics"}, is_grouped ? 3 : 8));
  }
}

// The everyday scatters from C++, beside racy atomics.
BENCHMARK(scatter, everyday_cpp) { beside_atomics(run, false); }

// The everyday scatters from C++, with their groups made beforehand.
BENCHMARK(scatter, everyday_groups) { beside_atomics(run, true); }

void beside_usual_path(const session& run, const everyday_job& job, samebits::reduction reduce) {
  if (!run.wants(job.what)) return;
  const job_arrays data(run, job);
  const our_call ours = [&](const context& gpu, const buffer& into) {
    scatter(gpu, data.values, data.keys, into, {.reduce = reduce});
  };
  const work usual = [&, gpu = context::cuda()] { ours(gpu, data.out); };
  const measurement measured = run.measure(job.what, ours, data.out, strategy::partition, {{"usual", usual}});
  run.report(measured, measured.within(1.3, {"usual"}));
}

// The everyday scatters of rows as a GeForce card runs them, beside the usual path.
// Such cards have slow float64, so the planner keeps their sums of narrower floats out of it.
BENCHMARK(scatter, without_float64) {
  run.in_loop = true;
  bool& fast_float64 = run.gpu._engine().facts()->fast_float64;
  const bool as_found = std::exchange(fast_float64, false);
  for (const std::string& text : run.jobs) {
    const everyday_job given = parse_job(text);
    if (given.width == 1 || given.type == dtype::float64) continue;
    const std::string sizes = std::to_string(given.rows) + " x " + std::to_string(given.width);
    for (const dtype type : {dtype::float32, dtype::float16, dtype::bfloat16}) {
      for (const key_shape shape : {key_shape::sorted, key_shape::mild, key_shape::skewed}) {
        for (const auto& [name, reduce] :
             {std::pair{"sum", samebits::reduction::sum}, {"mean", samebits::reduction::mean}}) {
          const std::string label = name + (", " + sizes + " ") + std::string(name_of(type));
          const bench_case what{label, shape, given.what.bins, given.what.elements};
          beside_usual_path(run, {what, given.rows, given.width, type}, reduce);
        }
      }
    }
  }
  fast_float64 = as_found;
}

}  // namespace
}  // namespace bench

// Every way to launch a kernel.
#include <cooperative_groups.h>

#include <thread>

#include "cases.cuh"

extern "C" __global__ void scatter(const float* terms, const int* keys, float* totals) {
  atomicAdd(&totals[keys[thread_index()]], terms[thread_index()]);
}

struct job : scatter_job<float> {
  explicit job(unsigned seed = 1, unsigned bins = 5000) : scatter_job(1 << 19, bins, 1, seed) {}

  void launch(cudaStream_t stream) const { scatter<<<blocks, block, 0, stream>>>(terms, keys, totals); }

  cudaKernelNodeParams node() {
    arguments = {&terms, &keys, &totals};
    return {reinterpret_cast<void*>(scatter), blocks, block, 0, arguments.data()};
  }

  std::vector<void*> arguments;
};

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

template <class Work>
cudaGraph_t captured(Work work) {
  cudaStream_t stream = new_stream();
  cudaGraph_t graph = nullptr;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work(stream);
  OK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

cudaGraphExec_t instantiated(cudaGraph_t graph) {
  cudaGraphExec_t executable = nullptr;
  OK(cudaGraphInstantiate(&executable, graph));
  return executable;
}

CASE(many_streams) {
  std::vector<std::pair<job, cudaStream_t>> all;
  for (unsigned seed = 0; seed < 12; ++seed) all.emplace_back(job(seed), new_stream());
  for (int launch = 0; launch < 5; ++launch) {
    for (const auto& [one, stream] : all) one.launch(stream);
  }
  bool are_right = true;
  for (const auto& [one, stream] : all) are_right &= one.is_right(5);
  return are_right;
}

CASE(two_streams_with_one_target) {
  const job one;
  const cudaStream_t streams[] = {new_stream(), new_stream()};
  for (int launch = 0; launch < 10; ++launch) one.launch(streams[launch % 2]);
  return one.is_right(10);
}

CASE(many_threads) {
  const std::vector<job> all{job(1), job(2), job(3), job(4)};
  std::vector<std::thread> threads;
  for (const job& one : all) {
    threads.emplace_back([&] {
      for (int launch = 0; launch < 20; ++launch) one.launch(cudaStreamPerThread);
      OK(cudaStreamSynchronize(cudaStreamPerThread));
    });
  }
  for (std::thread& one : threads) one.join();
  return all[0].is_right(20) && all[1].is_right(20) && all[2].is_right(20) && all[3].is_right(20);
}

CASE(after_a_reset) {
  for (int life = 0; life < 3; ++life) {
    const job one;
    one.launch(nullptr);
    if (!one.is_right()) return false;
    OK(cudaDeviceReset());
  }
  return true;
}

CASE(first_launch_in_a_capture) {
  const job one;
  const cudaGraphExec_t graph = instantiated(captured([&](cudaStream_t stream) {
    one.launch(stream);
    one.launch(stream);
  }));
  for (int launch = 0; launch < 3; ++launch) OK(cudaGraphLaunch(graph, nullptr));
  return one.is_right(6);
}

CASE(beside_a_capture) {
  const job one;
  const cudaStream_t other = new_stream();
  const cudaGraph_t graph = captured([&](cudaStream_t stream) {
    one.launch(other);
    one.launch(stream);
  });
  OK(cudaGraphLaunch(instantiated(graph), other));
  return one.is_right(2);
}

CASE(graph_that_allocates) {
  const job one;
  const cudaGraph_t graph = captured([&](cudaStream_t stream) {
    float* totals = nullptr;
    OK(cudaMallocAsync(&totals, 5000 * sizeof(float), stream));
    OK(cudaMemsetAsync(totals, 0, 5000 * sizeof(float), stream));
    scatter<<<one.blocks, one.block, 0, stream>>>(one.terms, one.keys, totals);
    OK(cudaMemcpyAsync(one.totals, totals, 5000 * sizeof(float), cudaMemcpyDeviceToDevice, stream));
    OK(cudaFreeAsync(totals, stream));
  });
  OK(cudaGraphLaunch(instantiated(graph), nullptr));
  return one.is_right();
}

// Two kernels on parallel branches, and a copy that depends on one of them.
CASE(graph_by_hand) {
  job first(1);
  job second(2);
  float* const copy = zeros<float>(5000);
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t nodes[3];
  OK(cudaGraphCreate(&graph, 0));
  const cudaKernelNodeParams kernels[] = {first.node(), second.node()};
  for (const int at : {0, 1}) OK(cudaGraphAddKernelNode(&nodes[at], graph, nullptr, 0, &kernels[at]));
  OK(cudaGraphAddMemcpyNode1D(&nodes[2], graph, nodes, 1, copy, first.totals, 5000 * sizeof(float),
                              cudaMemcpyDeviceToDevice));
  OK(cudaGraphLaunch(instantiated(graph), nullptr));
  OK(cudaGraphLaunch(instantiated(graph), nullptr));
  std::size_t count = 0;
  OK(cudaGraphGetNodes(graph, nullptr, &count));
  return count == 3 && holds(copy, first.expected(2)) && second.is_right(2);
}

CASE(child_graph) {
  const job one;
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddChildGraphNode(&node, graph, nullptr, 0,
                                captured([&](cudaStream_t stream) { one.launch(stream); })));
  OK(cudaGraphLaunch(instantiated(graph), nullptr));
  return one.is_right();
}

extern "C" __global__ void count_down(cudaGraphConditionalHandle goes_on, int* turns) {
  cudaGraphSetConditional(goes_on, --*turns != 0);
}

CASE(loop_in_a_graph) {
  job one;
  int* const turns = uploaded<int>({3});
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  cudaGraphNodeParams loop{cudaGraphNodeTypeConditional};
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  OK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
  cudaStream_t stream = new_stream();
  OK(cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                   cudaStreamCaptureModeGlobal));
  one.launch(stream);
  count_down<<<1, 1, 0, stream>>>(loop.conditional.handle, turns);
  OK(cudaStreamEndCapture(stream, nullptr));
  OK(cudaGraphLaunch(instantiated(graph), nullptr));
  return one.is_right(3);
}

CASE(updated_graph) {
  job all[] = {job(1), job(2), job(3)};
  const cudaGraph_t graph = captured([&](cudaStream_t stream) { all[0].launch(stream); });
  const cudaGraphExec_t executable = instantiated(graph);
  OK(cudaGraphLaunch(executable, nullptr));

  cudaGraphExecUpdateResultInfo outcome;
  OK(cudaGraphExecUpdate(executable, captured([&](cudaStream_t stream) { all[1].launch(stream); }),
                         &outcome));
  OK(cudaGraphLaunch(executable, nullptr));

  cudaGraphNode_t node = nullptr;
  std::size_t count = 1;
  OK(cudaGraphGetNodes(graph, &node, &count));
  const cudaKernelNodeParams third = all[2].node();
  OK(cudaGraphExecKernelNodeSetParams(executable, node, &third));
  OK(cudaGraphLaunch(executable, nullptr));
  return all[0].is_right() && all[1].is_right() && all[2].is_right();
}

// The grid's barrier comes before the adds.
extern "C" __global__ void cooperative(const float* terms, const int* keys, float* totals) {
  if (thread_index() < 5000) totals[thread_index()] = 0;
  cooperative_groups::this_grid().sync();
  for (unsigned at = thread_index(); at < 1 << 19; at += gridDim.x * blockDim.x)
    atomicAdd(&totals[keys[at]], terms[at]);
}

CASE(cooperative) {
  job one;
  int blocks = 0;
  int multiprocessors = 0;
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, cooperative, 256, 0));
  OK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  OK(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(cooperative), blocks * multiprocessors, 256,
                                 one.node().kernelParams));
  return one.is_right();
}

#if __CUDA_ARCH_LIST__ >= 900
extern "C" __global__ void producer(const float* terms, const int* keys, float* totals) {
  cudaTriggerProgrammaticLaunchCompletion();
  atomicAdd(&totals[keys[thread_index()]], terms[thread_index()]);
}

extern "C" __global__ void consumer(const float* totals, float* copy) {
  cudaGridDependencySynchronize();
  copy[thread_index()] = totals[thread_index()];
}

bool depends(bool in_a_graph) {
  const job one;
  float* const copy = zeros<float>(5000);
  const auto both = [&](cudaStream_t stream) {
    cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{50, 100, 0, stream, &early, 1};
    producer<<<one.blocks, one.block, 0, stream>>>(one.terms, one.keys, one.totals);
    OK(cudaLaunchKernelEx(&config, consumer, one.totals, copy));
  };
  in_a_graph ? OK(cudaGraphLaunch(instantiated(captured(both)), nullptr)) : both(new_stream());
  return holds(copy, one.expected());
}
extern "C" __global__ void __cluster_dims__(4)
    in_clusters(const float* terms, const int* keys, float* totals) {
  cooperative_groups::this_cluster().sync();
  atomicAdd(&totals[keys[thread_index()]], terms[thread_index()]);
}

CASE(in_clusters) {
  const job one;
  in_clusters<<<one.blocks, one.block>>>(one.terms, one.keys, one.totals);
  return one.is_right();
}

CASE(dependent_launch) { return depends(false); }
CASE(dependent_launch_in_a_graph) { return depends(true); }
#endif

// It keeps 52 loaded values across its add, so 1,024 threads only just fit a multiprocessor's registers.
extern "C" __global__ void many_registers(const float* terms, const int* keys, float* totals,
                                          const volatile int* given, volatile int* kept) {
  int values[52];
#pragma unroll
  for (int at = 0; at < 52; ++at) values[at] = given[at];
  atomicAdd(&totals[keys[thread_index()]], terms[thread_index()]);
#pragma unroll
  for (int at = 0; at < 52; ++at) kept[at] = values[at];
}

CASE(many_registers) {
  const job one;
  int* const kept = zeros<int>(52);
  many_registers<<<one.blocks / 4, 1024>>>(one.terms, one.keys, one.totals, uploaded(std::vector<int>(52, 7)),
                                           kept);
  return one.is_right() && holds(kept, std::vector<int>(52, 7));
}

// Each thread adds 1 in a page of its own, twice.
extern "C" __global__ void full_shadow(float* totals) {
  atomicAdd(&totals[std::size_t{thread_index() / 2} * 256], 1.0F);
}

extern "C" __global__ void count_twos(const float* totals, unsigned* count) {
  atomicAdd(count, totals[std::size_t{thread_index()} * 256] == 2);
}

// No memory is left for a shadow of these targets.
CASE(full_shadow) {
  constexpr unsigned pages = 1 << 20;
  float* totals = nullptr;
  unsigned* const count = zeros<unsigned>(1);
  OK(cudaMalloc(&totals, std::size_t{pages} * 1024));
  OK(cudaMemset(totals, 0, std::size_t{pages} * 1024));
  std::size_t free_bytes = 0;
  std::size_t all_bytes = 0;
  void* rest = nullptr;
  OK(cudaMemGetInfo(&free_bytes, &all_bytes));
  OK(cudaMalloc(&rest, free_bytes - (std::size_t{1} << 30)));
  full_shadow<<<2 * pages / 256, 256>>>(totals);
  count_twos<<<pages / 256, 256>>>(totals, count);
  return holds(count, {pages});
}

// A program that takes all the memory that was free before its first launch.
CASE(all_the_memory) {
  const job one(1, 1 << 22);
  count_twos<<<1, 1>>>(one.totals, zeros<unsigned>(1));
  std::size_t free_bytes = 0;
  std::size_t all_bytes = 0;
  void* rest = nullptr;
  OK(cudaMemGetInfo(&free_bytes, &all_bytes));
  one.launch(nullptr);
  OK(cudaMalloc(&rest, free_bytes - (std::size_t{100} << 20)));
  return one.is_right();
}

// A graph is the list of what was captured, and launching it queues that again.
#include "runtime/stream.hpp"

using namespace samebits::emulator;

struct CUgraphExec_st : CUgraph_st {};

// It has one reference, which is moved into a graph.
struct CUuserObject_st {
  std::shared_ptr<void> owned;
};

cudaError_t cudaUserObjectCreate(cudaUserObject_t* made, void* data, cudaHostFn_t destroy,
                                 unsigned references, unsigned /*flags*/) {
  return runtime_call([&] {
    require(references == 1, cudaErrorNotSupported);
    *made = new CUuserObject_st{{data, destroy}};
  });
}

cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object, unsigned /*references*/,
                                      unsigned flags) {
  return runtime_call([&] {
    require(flags == cudaGraphUserObjectMove, cudaErrorNotSupported);
    graph->user_objects.push_back(std::unique_ptr<CUuserObject_st>(object)->owned);
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* made, cudaGraph_t graph, unsigned long long /*flags*/) {
  return runtime_call([&] { *made = new CUgraphExec_st{*graph}; });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  return runtime_call([&] {
    for (const operation& work : graph->operations) stream_of(stream).add(work);
    stream_of(stream).add([kept_until_now = graph->user_objects] {});
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return runtime_call([&] { delete graph; });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) {
  return runtime_call([&] { delete graph; });
}

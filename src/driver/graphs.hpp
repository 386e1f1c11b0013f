// Graphs, whether captured or built by hand. A graph is changed just while the driver makes or updates an
// executable graph from it: rewritten kernels take their originals' places, and each gets a follower.
#pragma once

#include <functional>

#include "driver/launches.hpp"

namespace samebits::driver {

// Each takes the program's own call.
CUresult instantiate_graph(CUgraphExec* made, CUgraph graph, unsigned long long flags,
                           original_call instantiate);
CUresult update_graph(CUgraphExec executable, CUgraph graph, original_call update);
CUresult update_child_graph(CUgraphExec executable, CUgraphNode node, CUgraph child, original_call update);
CUresult update_kernel_node(CUgraphExec executable, CUgraphNode node,
                            const CUDA_KERNEL_NODE_PARAMS_v2& wanted, original_call update);
CUresult launch_graph(CUgraphExec executable, CUstream stream, original_call launch);
void forget_graph(CUgraphExec executable);

}  // namespace samebits::driver

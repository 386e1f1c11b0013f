#include "driver/graph_edit.hpp"

#include "driver/settings.hpp"

namespace samebits::driver {
namespace {

CUgraphNodeType type_of(CUgraphNode node) {
  CUgraphNodeType type{};
  require(SAMEBITS_REAL(cuGraphNodeGetType)(node, &type));
  return type;
}

std::vector<CUgraph> graphs_in(CUgraphNode node, CUgraphNodeType type) {
  if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
    CUgraph child = nullptr;
    require(SAMEBITS_REAL(cuGraphChildGraphNodeGetGraph)(node, &child));
    return {child};
  }
  return type == CU_GRAPH_NODE_TYPE_CONDITIONAL ? conditional_bodies::find(node) : std::vector<CUgraph>();
}

std::set<std::pair<CUgraphNode, CUgraphNode>> edges_of(CUgraph graph) {
  std::size_t count = 0;
  require(SAMEBITS_REAL(cuGraphGetEdges_v2)(graph, nullptr, nullptr, nullptr, &count));
  std::vector<CUgraphNode> from(count);
  std::vector<CUgraphNode> to(count);
  std::vector<CUgraphEdgeData> kinds(count);
  if (count != 0)
    require(SAMEBITS_REAL(cuGraphGetEdges_v2)(graph, from.data(), to.data(), kinds.data(), &count));
  std::set<std::pair<CUgraphNode, CUgraphNode>> edges;
  for (std::size_t at = 0; at < count; ++at) edges.emplace(from[at], to[at]);
  return edges;
}

std::vector<CUgraphNode> dependents(const std::set<std::pair<CUgraphNode, CUgraphNode>>& edges,
                                    CUgraphNode node) {
  std::vector<CUgraphNode> found;
  for (auto edge = edges.lower_bound({node, nullptr}); edge != edges.end() && edge->first == node; ++edge)
    found.push_back(edge->second);
  return found;
}

// Kahn's algorithm. Where the edges leave a choice, the node that was made first comes first, in every
// process.
std::vector<CUgraphNode> in_order(CUgraph graph, const std::set<std::pair<CUgraphNode, CUgraphNode>>& edges) {
  std::size_t count = 0;
  require(SAMEBITS_REAL(cuGraphGetNodes)(graph, nullptr, &count));
  std::vector<CUgraphNode> nodes(count);
  if (count != 0) require(SAMEBITS_REAL(cuGraphGetNodes)(graph, nodes.data(), &count));
  std::map<CUgraphNode, std::size_t> number;
  for (std::size_t at = 0; at < count; ++at) number[nodes[at]] = at;
  std::vector<int> waiting_for(count);
  for (const auto& [from, to] : edges) ++waiting_for[number.at(to)];
  std::set<std::size_t> ready;
  for (std::size_t at = 0; at < count; ++at) {
    if (waiting_for[at] == 0) ready.insert(at);
  }
  std::vector<CUgraphNode> ordered;
  while (!ready.empty()) {
    ordered.push_back(nodes[ready.extract(ready.begin()).value()]);
    for (CUgraphNode next : dependents(edges, ordered.back())) {
      if (--waiting_for[number[next]] == 0) ready.insert(number[next]);
    }
  }
  return ordered;
}

CUDA_KERNEL_NODE_PARAMS_v2 node_for(const follower& after, void** arguments) {
  return {after.function, after.blocks, 1, 1, after.threads, 1, 1, 0, arguments};
}

int attribute_of(CUgraphNode node, CUkernelNodeAttrID which) {
  CUkernelNodeAttrValue value{};
  SAMEBITS_REAL(cuGraphKernelNodeGetAttribute)(node, which, &value);
  return which == CU_LAUNCH_ATTRIBUTE_COOPERATIVE ? value.cooperative
                                                  : value.deviceUpdatableKernelNode.deviceUpdatable;
}

}  // namespace

launch launch_of(const CUDA_KERNEL_NODE_PARAMS_v2& node, bool is_cooperative) {
  return {{{node.gridDimX, node.gridDimY, node.gridDimZ},
           {node.blockDimX, node.blockDimY, node.blockDimZ},
           node.sharedMemBytes,
           is_cooperative},
          node.func != nullptr ? node.func : reinterpret_cast<CUfunction>(node.kern),
          node.kernelParams,
          node.extra};
}

CUDA_KERNEL_NODE_PARAMS_v2 node_for(const launch& call, launch_plan& plan) {
  return {plan.copy,     call.grid[0],  call.grid[1],      call.grid[2],         call.block[0],
          call.block[1], call.block[2], plan.shared_bytes, plan.arguments.data()};
}

context& context_of(const CUDA_KERNEL_NODE_PARAMS_v2& node, context& otherwise) {
  context* const named = node.func == nullptr ? context::of(node.ctx) : nullptr;
  return named != nullptr ? *named : otherwise;
}

graph_edit::graph_edit(context& owner, CUgraph graph, const std::string& obstacle)
    : owner_(owner), obstacle_(obstacle) {
  whole_ = plan_graph(graph, nullptr);
}

graph_edit::planned_graph graph_edit::plan_graph(CUgraph graph, CUgraphNode outer) {
  planned_graph planned{graph, edges_of(graph)};
  for (CUgraphNode handle : in_order(graph, planned.edges)) {
    const CUgraphNodeType type = type_of(handle);
    planned_node& node =
        nodes_.emplace_back(planned_node{handle, {outer != nullptr ? outer : handle, nodes_.size() + 1}});
    if (type == CU_GRAPH_NODE_TYPE_KERNEL && !is_follower(handle)) plan_kernel(node);
    for (CUgraph inner : graphs_in(handle, type)) {
      planned_graph within = plan_graph(inner, node.summary.outer);
      if (!within.changed.empty()) node.inner.push_back(std::move(within));
    }
    if (node.summary.has_follower || !node.inner.empty()) planned.changed.push_back(&node);
  }
  return planned;
}

bool graph_edit::is_follower(CUgraphNode node) {
  CUDA_KERNEL_NODE_PARAMS_v2 found{};
  const workshop* const shop = owner_.shop_if_open();
  return shop != nullptr && type_of(node) == CU_GRAPH_NODE_TYPE_KERNEL &&
         SAMEBITS_REAL(cuGraphKernelNodeGetParams_v2)(node, &found) == CUDA_SUCCESS &&
         (found.func == shop->settle || found.func == shop->collect);
}

void graph_edit::plan_kernel(planned_node& node) {
  kernel_node& summary = node.summary;
  if (SAMEBITS_REAL(cuGraphKernelNodeGetParams_v2)(node.handle, &node.original) != CUDA_SUCCESS) {
    count_unseen_launch("The driver does not show a kernel of one of its graphs.");
    return;
  }
  summary.is_cooperative = attribute_of(node.handle, CU_LAUNCH_ATTRIBUTE_COOPERATIVE) != 0;
  const launch call = launch_of(node.original, summary.is_cooperative);
  summary.known = owner_.kernel_for(call.function);
  std::string obstacle = obstacle_;
  if (&context_of(node.original, owner_) != &owner_)
    obstacle = "Its graph spans several GPUs. Give each GPU a graph of its own.";
  if (summary.known->has_copy() &&
      attribute_of(node.handle, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE) != 0) {
    obstacle = "Its node can be changed from the GPU. Change it from the host.";
  }
  node.plan = summary.known->has_copy() && !obstacle.empty() ? summary.known->as_it_was(obstacle)
                                                             : summary.known->plan(call, {});
  summary.counter = node.plan.counter;
  summary.copy = node.plan.copy;
  summary.targets = node.plan.use_of_shadow.targets;
  // Even a node that runs as it was gets a follower, so that graphs which match for an update still match.
  summary.has_follower = summary.known->has_copy() && obstacle.empty();
  if (node.plan.copy == nullptr) return;

  for (std::size_t at = 0; at < node.plan.arguments.size(); ++at) {
    node.argument_bytes.emplace_back(static_cast<const char*>(node.plan.arguments[at]),
                                     summary.known->parameters()[at].bytes);
  }
  for (std::string& bytes : node.argument_bytes) node.arguments.push_back(bytes.data());
  node.plan.arguments = node.arguments;
  node.original.kernelParams = node.arguments.data();
  node.original.extra = nullptr;
}

bool graph_edit::is_refused() const {
  bool is_refused = false;
  for (const planned_node& node : nodes_) {
    if (node.plan.is_refused) count_in(node.plan.counter);
    is_refused |= node.plan.is_refused;
  }
  return is_refused;
}

std::uint32_t graph_edit::planes() const {
  std::uint32_t planes = 0;
  for (const planned_node& node : nodes_) {
    // An update may bring larger targets, and the shadow cannot grow then.
    if (node.summary.has_follower && !is_checking())
      planes = std::max({planes, node.plan.planes, planes_with_margin(0)});
  }
  return planes;
}

kernel_nodes graph_edit::nodes() const {
  kernel_nodes found;
  for (const planned_node& node : nodes_) {
    if (node.summary.known) found[node.handle] = node.summary;
  }
  return found;
}

void graph_edit::apply(const shadow* taken) { apply(whole_, taken); }

void graph_edit::apply(planned_graph& planned, const shadow* taken) {
  const auto add_edge = [&](CUgraphNode from, CUgraphNode to) {
    if (planned.edges.emplace(from, to).second)
      require(SAMEBITS_REAL(cuGraphAddDependencies_v2)(planned.graph, &from, &to, nullptr, 1));
  };
  const auto original_edges = planned.edges;
  const std::vector<CUgraphNode> order =
      planned.changed.empty() ? std::vector<CUgraphNode>() : in_order(planned.graph, original_edges);
  std::map<CUgraphNode, std::size_t> rank;
  for (CUgraphNode node : order) rank.emplace(node, rank.size());

  CUgraphNode previous = nullptr;
  for (planned_node* node : planned.changed) {
    for (planned_graph& inner : node->inner) apply(inner, taken);
    if (node->plan.copy != nullptr) {
      if (taken != nullptr) node->plan.use(*taken);
      const CUDA_KERNEL_NODE_PARAMS_v2 copy = node_for(launch_of(node->original, false), node->plan);
      require(SAMEBITS_REAL(cuGraphKernelNodeSetParams_v2)(node->handle, &copy));
      node->is_replaced = true;
    } else if (taken != nullptr && node->summary.known) {
      node->plan.after = node->summary.known->settling();
      node->plan.after.source = taken->address;
    }
    // The kernels share a shadow, so they take turns, even on parallel branches. An update compares the order
    // of a node's edges, so they are added in an order that depends on the graph's shape alone.
    if (previous != nullptr && taken != nullptr) add_edge(previous, node->handle);
    std::vector<CUgraphNode> later = dependents(original_edges, node->handle);
    std::ranges::sort(later, {}, [&](CUgraphNode one) { return rank[one]; });
    add_follower(planned, *node);
    for (CUgraphNode next : later) {
      if (next != node->follower_node) add_edge(node->follower_node, next);
    }
    previous = node->follower_node;
  }
}

// A node that holds a graph gets one too, which does nothing. Every added edge then goes with a follower.
void graph_edit::add_follower(planned_graph& planned, planned_node& node) {
  if (node.plan.after.function == nullptr)
    node.plan.after = {is_checking() ? owner_.shop().collect : owner_.shop().settle};
  std::array<void*, 4> arguments = node.plan.after.arguments();
  const CUDA_KERNEL_NODE_PARAMS_v2 wanted = node_for(node.plan.after, arguments.data());
  for (CUgraphNode next : dependents(planned.edges, node.handle)) {
    if (is_follower(next)) node.follower_node = next;
  }
  require(node.follower_node != nullptr
              ? SAMEBITS_REAL(cuGraphKernelNodeSetParams_v2)(node.follower_node, &wanted)
              : SAMEBITS_REAL(cuGraphAddKernelNode_v2)(&node.follower_node, planned.graph, &node.handle, 1,
                                                       &wanted));
}

graph_edit::~graph_edit() {
  for (planned_node& node : nodes_) {
    if (node.is_replaced) SAMEBITS_REAL(cuGraphKernelNodeSetParams_v2)(node.handle, &node.original);
    if (node.follower_node == nullptr ||
        SAMEBITS_REAL(cuGraphDestroyNode)(node.follower_node) == CUDA_SUCCESS)
      continue;
    // No node can leave a graph that allocates memory. This one stays, and does nothing.
    follower idle{node.plan.after.function};
    std::array<void*, 4> arguments = idle.arguments();
    const CUDA_KERNEL_NODE_PARAMS_v2 wanted = node_for(idle, arguments.data());
    SAMEBITS_REAL(cuGraphKernelNodeSetParams_v2)(node.follower_node, &wanted);
  }
}

}  // namespace samebits::driver

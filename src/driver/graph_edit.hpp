// The changes to one graph and the graphs inside it. They are undone when this goes.
#pragma once

#include <list>

#include "driver/launches.hpp"
#include "driver/registry.hpp"

namespace samebits::driver {

// What an executable graph knows of one of its kernel nodes.
struct kernel_node {
  // The node of the outermost graph that holds it.
  CUgraphNode outer = nullptr;
  // Its place among all the nodes, from 1. Graphs of one shape number their nodes alike.
  std::size_t number = 0;
  std::shared_ptr<kernel> known;
  cell* counter = nullptr;
  bool has_follower = false;
  bool is_cooperative = false;
  // The copy, which a follower under `check` is tied to.
  CUfunction copy = nullptr;
  std::vector<address_range> targets;
};

using kernel_nodes = std::map<CUgraphNode, kernel_node>;

launch launch_of(const CUDA_KERNEL_NODE_PARAMS_v2& node, bool is_cooperative);
CUDA_KERNEL_NODE_PARAMS_v2 node_for(const launch& call, launch_plan& plan);

// The context of a node's kernel. A node that names none runs in `otherwise`.
context& context_of(const CUDA_KERNEL_NODE_PARAMS_v2& node, context& otherwise);

// The driver tells a conditional node's bodies only when it makes the node.
using conditional_bodies = registry<CUgraphNode, std::vector<CUgraph>>;

// The caller holds the context's lock. These throw driver_error.
class graph_edit {
 public:
  // Plans every kernel node, and changes nothing. With an `obstacle`, each is planned to run as it was.
  graph_edit(context& owner, CUgraph graph, const std::string& obstacle);
  ~graph_edit();
  graph_edit(const graph_edit&) = delete;
  graph_edit& operator=(const graph_edit&) = delete;

  bool is_refused() const;
  // For the shadow that all its kernels share in turn. 0 if it needs none.
  std::uint32_t planes() const;
  kernel_nodes nodes() const;

  void apply(const shadow* taken);

 private:
  struct planned_node;
  struct planned_graph {
    CUgraph graph = nullptr;
    std::set<std::pair<CUgraphNode, CUgraphNode>> edges;
    // Those with a follower, or with one inside, in an order that the edges allow.
    std::vector<planned_node*> changed;
  };
  struct planned_node {
    CUgraphNode handle = nullptr;
    kernel_node summary;
    CUDA_KERNEL_NODE_PARAMS_v2 original{};
    // The node's own copies of its arguments go when it is changed.
    std::vector<std::string> argument_bytes;
    std::vector<void*> arguments;
    launch_plan plan;
    std::vector<planned_graph> inner;
    bool is_replaced = false;
    CUgraphNode follower_node = nullptr;
  };

  planned_graph plan_graph(CUgraph graph, CUgraphNode outer);
  void plan_kernel(planned_node& node);
  void apply(planned_graph& planned, const shadow* taken);
  void add_follower(planned_graph& planned, planned_node& node);
  bool is_follower(CUgraphNode node);

  context& owner_;
  std::string obstacle_;
  std::list<planned_node> nodes_;
  planned_graph whole_;
};

}  // namespace samebits::driver

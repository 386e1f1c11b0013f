#include "driver/graphs.hpp"

#include "driver/graph_edit.hpp"
#include "driver/settings.hpp"

namespace samebits::driver {
namespace {

// Its fields are guarded by its context's lock.
struct executable_graph {
  context* owner = nullptr;
  // Why its kernels run as they were, if they do.
  std::string obstacle;
  kernel_nodes nodes;
  std::shared_ptr<shadow> held;
  // What each launch counts, and how often.
  std::map<cell*, cell> counts;
  std::vector<address_range> targets;
  bool is_summed_up = false;

  void sum_up() {
    counts.clear();
    targets.clear();
    for (const auto& [handle, node] : nodes) {
      ++counts[node.counter];
      for (const address_range range : node.targets) {
        if (std::ranges::find(targets, range) == targets.end()) targets.push_back(range);
      }
    }
    is_summed_up = true;
  }
};

using executable_graphs = registry<CUgraphExec, std::shared_ptr<executable_graph>>;

// Makes the driver's call while the graph is changed. If it succeeds, `nodes` describes the graph's kernels.
CUresult with_changes(executable_graph& executable, CUgraph graph, bool may_take_shadow, original_call call,
                      kernel_nodes& nodes) {
  context& owner = *executable.owner;
  graph_edit edit(owner, graph, executable.obstacle);
  if (edit.is_refused()) return refused;
  std::shared_ptr<shadow> held = executable.held;
  if (edit.planes() > (held ? held->planes_asked : 0) && (may_take_shadow || !held)) {
    owner.give_back_memory(false, edit.planes());
    held = owner.shop().pool.take(edit.planes(), use_on(owner.shop().stream));
  }
  edit.apply(held.get());
  const CUresult status = call();
  if (status == CUDA_SUCCESS) {
    executable.held = held;
    executable.is_summed_up = false;
    nodes = edit.nodes();
  }
  return status;
}

// If the graph cannot be changed, its kernels run as they were.
CUresult change_or_keep(executable_graph& executable, CUgraph graph, bool may_take_shadow, original_call call,
                        kernel_nodes& nodes) {
  const std::lock_guard lock(executable.owner->lock);
  const working_in here(executable.owner->handle());
  for (const bool is_last_try : {false, true}) {
    try {
      return with_changes(executable, graph, may_take_shadow, call, nodes);
    } catch (const driver_error& error) {
      executable.obstacle = ptx::joined("Its graph could not be changed (", error.what(), ").");
      if (is_last_try) count_unseen_launch("The driver does not show one of its graphs.");
    }
  }
  return call();
}

}  // namespace

CUresult instantiate_graph(CUgraphExec* made, CUgraph graph, unsigned long long flags,
                           original_call instantiate) {
  const auto executable = std::make_shared<executable_graph>();
  executable->owner = context::current();
  if (executable->owner == nullptr) {
    return count_unseen_launch(
               "It made a graph with no current context, or with a driver from before CUDA 12.5.")
               ? instantiate()
               : refused;
  }
  if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0)
    executable->obstacle = "Its graph can be launched from the GPU. Launch it from the host.";
  const CUresult status = change_or_keep(*executable, graph, true, instantiate, executable->nodes);
  if (status == CUDA_SUCCESS) executable_graphs::set(*made, executable);
  return status;
}

CUresult update_graph(CUgraphExec handle, CUgraph graph, original_call update) {
  const std::shared_ptr<executable_graph> executable = executable_graphs::find(handle);
  if (!executable) return update();
  const std::lock_guard lock(executable->owner->lock);
  kernel_nodes nodes;
  const CUresult status = change_or_keep(*executable, graph, true, update, nodes);
  if (status != CUDA_SUCCESS) return status;
  // Later updates of single nodes still name those of the first graph.
  std::map<std::size_t, const kernel_nodes::value_type*> by_number;
  for (const auto& entry : executable->nodes) by_number[entry.second.number] = &entry;
  kernel_nodes renamed;
  for (auto& [node, summary] : nodes) {
    const kernel_nodes::value_type* const first = by_number[summary.number];
    if (first != nullptr) summary.outer = first->second.outer;
    renamed[first != nullptr ? first->first : node] = std::move(summary);
  }
  executable->nodes = std::move(renamed);
  return status;
}

CUresult update_child_graph(CUgraphExec handle, CUgraphNode node, CUgraph child, original_call update) {
  const std::shared_ptr<executable_graph> executable = executable_graphs::find(handle);
  if (!executable) return update();
  const std::lock_guard lock(executable->owner->lock);
  kernel_nodes nodes;
  const CUresult status = change_or_keep(*executable, child, false, update, nodes);
  if (status != CUDA_SUCCESS) return status;
  std::erase_if(executable->nodes, [&](const auto& entry) { return entry.second.outer == node; });
  for (auto& [inner, summary] : nodes) {
    summary.outer = node;
    summary.number = 0;
    executable->nodes[inner] = std::move(summary);
  }
  return status;
}

CUresult update_kernel_node(CUgraphExec handle, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2& wanted,
                            original_call update) {
  const std::shared_ptr<executable_graph> executable = executable_graphs::find(handle);
  if (!executable || (wanted.func == nullptr && wanted.kern == nullptr)) return update();
  context& owner = *executable->owner;
  const std::lock_guard lock(owner.lock);
  const working_in here(owner.handle());
  const auto found = executable->nodes.find(node);
  kernel_node summary = found != executable->nodes.end() ? found->second : kernel_node{node};
  const launch call = launch_of(wanted, summary.is_cooperative);
  summary.known = owner.kernel_for(call.function);
  launch_plan plan = summary.known->plan(call, {});
  if (plan.copy != nullptr && (!summary.has_follower || (is_checking() && plan.copy != summary.copy))) {
    plan = summary.known->as_it_was(
        "It was put in a graph in place of another kernel. Instantiate the graph again.");
  }
  if (plan.is_refused) {
    count_in(plan.counter);
    return refused;
  }
  if (plan.planes != 0) plan.use(*executable->held);
  const CUDA_KERNEL_NODE_PARAMS_v2 copy = node_for(call, plan);
  const CUresult status =
      plan.copy != nullptr ? SAMEBITS_REAL(cuGraphExecKernelNodeSetParams_v2)(handle, node, &copy) : update();
  if (status != CUDA_SUCCESS) return status;
  summary.counter = plan.counter;
  summary.targets = plan.use_of_shadow.targets;
  executable->nodes[node] = std::move(summary);
  executable->is_summed_up = false;
  return status;
}

CUresult launch_graph(CUgraphExec handle, CUstream stream, original_call launch) {
  const std::shared_ptr<executable_graph> executable = executable_graphs::find(handle);
  if (!executable) return launch();
  context& owner = *executable->owner;
  const std::lock_guard lock(owner.lock);
  if (!executable->is_summed_up) executable->sum_up();
  shadow_use use;
  if (executable->held) {
    use = use_on(stream);
    use.targets = executable->targets;
    try {
      owner.shop().pool.wait_for(*executable->held, use);
    } catch (const driver_error&) {
      return launch();  // The stream is not valid, and the driver will say so.
    }
    owner.shop().pool.wait_for_same_targets(*executable->held, use);
  }
  const CUresult status = launch();
  if (status != CUDA_SUCCESS) return status;
  for (const auto& [counter, times] : executable->counts) count_in(counter, times);
  if (executable->held) {
    const working_in here(nullptr);
    owner.shop().pool.finish(*executable->held, use);
  }
  return status;
}

void forget_graph(CUgraphExec executable) { executable_graphs::erase(executable); }

}  // namespace samebits::driver

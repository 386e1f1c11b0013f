// The driver's functions that this library defines. It takes the name libcuda.so.1 and depends on the real
// driver, so every other function is the driver's own.
#include <cstring>

#include "driver/cache.hpp"
#include "driver/graph_edit.hpp"
#include "driver/graphs.hpp"
#include "driver/image.hpp"
#include "driver/libraries.hpp"

namespace samebits::driver {
namespace {

// Pairs of a function's name and our version of it.
std::vector<std::pair<const char*, void*>>& entry_points() {
  static auto* const all = new std::vector<std::pair<const char*, void*>>;
  return *all;
}

// The label gives the function its name, past cuda.h's declarations and macros. Inside, `real` is the
// driver's.
#define SAMEBITS_ENTRY_POINT(NAME, PARAMETERS, ...)                                                     \
  extern "C" __attribute__((visibility("default"))) CUresult our_##NAME PARAMETERS __asm__(#NAME);      \
  const auto& listed_##NAME = entry_points().emplace_back(#NAME, reinterpret_cast<void*>(&our_##NAME)); \
  CUresult our_##NAME PARAMETERS {                                                                      \
    const auto real = SAMEBITS_REAL_NAMED(#NAME, decltype(our_##NAME));                                 \
    __VA_ARGS__                                                                                         \
  }

// A call that takes a stream has a twin, for which stream 0 is the thread's own default stream.
#define SAMEBITS_STREAM_ENTRY_POINT(NAME, PARAMETERS, ...)                                            \
  SAMEBITS_ENTRY_POINT(NAME, PARAMETERS, [[maybe_unused]] const CUstream stream_0 = CU_STREAM_LEGACY; \
                       __VA_ARGS__)                                                                   \
  SAMEBITS_ENTRY_POINT(                                                                               \
      NAME##_ptsz, PARAMETERS, [[maybe_unused]] const CUstream stream_0 = CU_STREAM_PER_THREAD; __VA_ARGS__)

std::atomic<bool> is_started_through_us = false;

CUresult with_our_version(CUresult status, void** function) {
  if (status != CUDA_SUCCESS || *function == nullptr) return status;
  static const auto* const ours_by_real = [] {
    auto* const table = new std::map<void*, void*>;
    for (const auto& [name, ours] : entry_points()) table->emplace(real_address(name), ours);
    return table;
  }();
  if (const auto found = ours_by_real->find(*function); found != ours_by_real->end())
    *function = found->second;
  return status;
}

template <class Handle>
CUresult loaded(CUresult status, Handle* handle, const void* start) {
  if (status == CUDA_SUCCESS) loaded_images::set(*handle, std::make_shared<image>(owner_of(start), start));
  return status;
}

template <class Handle>
CUresult loaded_file(CUresult status, Handle* handle, const char* path) {
  if (status == CUDA_SUCCESS)
    loaded_images::set(*handle, std::make_shared<image>(owner_of(nullptr), read_file(path)));
  return status;
}

void unloading(const void* handle) {
  context::forget_kernels_of(handle);
  loaded_images::erase(handle);
}

// A program that fitted in memory without shadows must fit with them.
CUresult allocating(original_call allocate) {
  const CUresult status = allocate();
  context* const owner = status == CUDA_ERROR_OUT_OF_MEMORY ? context::current() : nullptr;
  return owner != nullptr && owner->give_back_memory(true) ? allocate() : status;
}

CUstream or_else(CUstream stream, CUstream stream_0) { return stream != nullptr ? stream : stream_0; }

CUresult launch_with_attributes(const CUlaunchConfig* config, launch call, CUstream stream_0,
                                original_call as_it_was) {
  if (config == nullptr) return as_it_was();
  const std::span<const CUlaunchAttribute> attributes(config->attrs,
                                                      config->attrs == nullptr ? 0 : config->numAttrs);
  call.grid = {config->gridDimX, config->gridDimY, config->gridDimZ};
  call.block = {config->blockDimX, config->blockDimY, config->blockDimZ};
  call.shared_bytes = config->sharedMemBytes;
  call.is_cooperative = std::ranges::any_of(attributes, [](const CUlaunchAttribute& one) {
    return one.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && one.value.cooperative != 0;
  });
  return launch_on_stream(call, or_else(config->hStream, stream_0), attributes, as_it_was);
}

// The versions of a kernel node's parameters differ only in what they add at the end.
template <class Parameters>
CUDA_KERNEL_NODE_PARAMS_v2 as_version_2(const Parameters& given) {
  CUDA_KERNEL_NODE_PARAMS_v2 node{};
  std::memcpy(&node, &given, std::min(sizeof node, sizeof given));
  return node;
}

CUresult node_added(CUresult status, const CUgraphNode* node, const CUgraphNodeParams* parameters) {
  if (status == CUDA_SUCCESS && parameters->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
    conditional_bodies::set(*node, {parameters->conditional.phGraph_out,
                                    parameters->conditional.phGraph_out + parameters->conditional.size});
  }
  return status;
}

bool may_launch_unseen() {
  return count_unseen_launch("It launches through a call that CUDA has deprecated. Use cuLaunchKernel.");
}

}  // namespace

// clang-format off
SAMEBITS_ENTRY_POINT(cuInit, (unsigned flags),
  is_started_through_us = true;
  return real(flags);)
SAMEBITS_ENTRY_POINT(cuGetProcAddress, (const char* name, void** function, int version, cuuint64_t flags),
  is_started_through_us = true;
  return with_our_version(real(name, function, version, flags), function);)
SAMEBITS_ENTRY_POINT(cuGetProcAddress_v2, (const char* name, void** function, int version, cuuint64_t flags, CUdriverProcAddressQueryResult* found),
  is_started_through_us = true;
  return with_our_version(real(name, function, version, flags, found), function);)

// Modules and libraries.
SAMEBITS_ENTRY_POINT(cuModuleLoad, (CUmodule* module, const char* path),
  return loaded_file(real(module, path), module, path);)
SAMEBITS_ENTRY_POINT(cuModuleLoadData, (CUmodule* module, const void* image),
  return loaded(real(module, image), module, image);)
SAMEBITS_ENTRY_POINT(cuModuleLoadFatBinary, (CUmodule* module, const void* image),
  return loaded(real(module, image), module, image);)
SAMEBITS_ENTRY_POINT(cuModuleLoadDataEx, (CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values),
  return loaded(real(module, image, count, options, values), module, image);)
SAMEBITS_ENTRY_POINT(cuLibraryLoadData, (CUlibrary* library, const void* image, CUjit_option* a, void** b, unsigned c, CUlibraryOption* d, void** e, unsigned f),
  return loaded(real(library, image, a, b, c, d, e, f), library, image);)
SAMEBITS_ENTRY_POINT(cuLibraryLoadFromFile, (CUlibrary* library, const char* path, CUjit_option* a, void** b, unsigned c, CUlibraryOption* d, void** e, unsigned f),
  return loaded_file(real(library, path, a, b, c, d, e, f), library, path);)
SAMEBITS_ENTRY_POINT(cuLibraryGetModule, (CUmodule* module, CUlibrary library),
  const CUresult status = real(module, library);
  if (status == CUDA_SUCCESS) remember_library(*module, library);
  return status;)
SAMEBITS_ENTRY_POINT(cuKernelGetFunction, (CUfunction* function, CUkernel kernel),
  const CUresult status = real(function, kernel);
  if (status == CUDA_SUCCESS) remember_library_of(*function, kernel);
  return status;)
SAMEBITS_ENTRY_POINT(cuModuleUnload, (CUmodule module),
  unloading(module);
  return real(module);)
SAMEBITS_ENTRY_POINT(cuLibraryUnload, (CUlibrary library),
  unloading(library);
  return real(library);)

// Launches.
SAMEBITS_STREAM_ENTRY_POINT(cuLaunchKernel, (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                                             unsigned shared, CUstream stream, void** arguments, void** extra),
  return launch_on_stream({{{gx, gy, gz}, {bx, by, bz}, shared}, function, arguments, extra}, or_else(stream, stream_0), {},
                          [&] { return real(function, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra); });)
SAMEBITS_STREAM_ENTRY_POINT(cuLaunchCooperativeKernel, (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                                                        unsigned shared, CUstream stream, void** arguments),
  CUlaunchAttribute together{CU_LAUNCH_ATTRIBUTE_COOPERATIVE};
  together.value.cooperative = 1;
  return launch_on_stream({{{gx, gy, gz}, {bx, by, bz}, shared, true}, function, arguments}, or_else(stream, stream_0), {&together, 1},
                          [&] { return real(function, gx, gy, gz, bx, by, bz, shared, stream, arguments); });)
SAMEBITS_STREAM_ENTRY_POINT(cuLaunchKernelEx, (const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra),
  return launch_with_attributes(config, {{}, function, arguments, extra}, stream_0, [&] { return real(config, function, arguments, extra); });)
SAMEBITS_ENTRY_POINT(cuLaunch, (CUfunction function), return may_launch_unseen() ? real(function) : refused;)
SAMEBITS_ENTRY_POINT(cuLaunchGrid, (CUfunction function, int x, int y), return may_launch_unseen() ? real(function, x, y) : refused;)
SAMEBITS_ENTRY_POINT(cuLaunchGridAsync, (CUfunction function, int x, int y, CUstream stream), return may_launch_unseen() ? real(function, x, y, stream) : refused;)
SAMEBITS_ENTRY_POINT(cuLaunchCooperativeKernelMultiDevice, (void* launches, unsigned count, unsigned flags), return may_launch_unseen() ? real(launches, count, flags) : refused;)

// Graphs.
SAMEBITS_ENTRY_POINT(cuGraphInstantiate, (CUgraphExec* made, CUgraph graph, CUgraphNode* failed, char* log, std::size_t bytes),
  return instantiate_graph(made, graph, 0, [&] { return real(made, graph, failed, log, bytes); });)
SAMEBITS_ENTRY_POINT(cuGraphInstantiate_v2, (CUgraphExec* made, CUgraph graph, CUgraphNode* failed, char* log, std::size_t bytes),
  return instantiate_graph(made, graph, 0, [&] { return real(made, graph, failed, log, bytes); });)
SAMEBITS_ENTRY_POINT(cuGraphInstantiateWithFlags, (CUgraphExec* made, CUgraph graph, unsigned long long flags),
  return instantiate_graph(made, graph, flags, [&] { return real(made, graph, flags); });)
SAMEBITS_STREAM_ENTRY_POINT(cuGraphInstantiateWithParams, (CUgraphExec* made, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS* options),
  return instantiate_graph(made, graph, options != nullptr ? options->flags : 0, [&] { return real(made, graph, options); });)
SAMEBITS_ENTRY_POINT(cuGraphExecUpdate, (CUgraphExec executable, CUgraph graph, CUgraphNode* failed, CUgraphExecUpdateResult* outcome),
  return update_graph(executable, graph, [&] { return real(executable, graph, failed, outcome); });)
SAMEBITS_ENTRY_POINT(cuGraphExecUpdate_v2, (CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo* outcome),
  return update_graph(executable, graph, [&] { return real(executable, graph, outcome); });)
SAMEBITS_ENTRY_POINT(cuGraphExecKernelNodeSetParams, (CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1* wanted),
  const auto update = [&] { return real(executable, node, wanted); };
  return wanted == nullptr ? update() : update_kernel_node(executable, node, as_version_2(*wanted), update);)
SAMEBITS_ENTRY_POINT(cuGraphExecKernelNodeSetParams_v2, (CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2* wanted),
  const auto update = [&] { return real(executable, node, wanted); };
  return wanted == nullptr ? update() : update_kernel_node(executable, node, *wanted, update);)
SAMEBITS_ENTRY_POINT(cuGraphExecChildGraphNodeSetParams, (CUgraphExec executable, CUgraphNode node, CUgraph child),
  return update_child_graph(executable, node, child, [&] { return real(executable, node, child); });)
SAMEBITS_ENTRY_POINT(cuGraphExecNodeSetParams, (CUgraphExec executable, CUgraphNode node, CUgraphNodeParams* wanted),
  const auto update = [&] { return real(executable, node, wanted); };
  if (wanted != nullptr && wanted->type == CU_GRAPH_NODE_TYPE_KERNEL) return update_kernel_node(executable, node, as_version_2(wanted->kernel), update);
  return wanted != nullptr && wanted->type == CU_GRAPH_NODE_TYPE_GRAPH ? update_child_graph(executable, node, wanted->graph.graph, update) : update();)
SAMEBITS_STREAM_ENTRY_POINT(cuGraphLaunch, (CUgraphExec executable, CUstream stream),
  return launch_graph(executable, or_else(stream, stream_0), [&] { return real(executable, stream); });)
SAMEBITS_ENTRY_POINT(cuGraphExecDestroy, (CUgraphExec executable),
  forget_graph(executable);
  return real(executable);)
SAMEBITS_ENTRY_POINT(cuGraphAddNode, (CUgraphNode* node, CUgraph graph, const CUgraphNode* after, std::size_t count, CUgraphNodeParams* wanted),
  return node_added(real(node, graph, after, count, wanted), node, wanted);)
SAMEBITS_ENTRY_POINT(cuGraphAddNode_v2, (CUgraphNode* node, CUgraph graph, const CUgraphNode* after, const CUgraphEdgeData* edges, std::size_t count, CUgraphNodeParams* wanted),
  return node_added(real(node, graph, after, edges, count, wanted), node, wanted);)

// Memory.
SAMEBITS_ENTRY_POINT(cuMemGetInfo_v2, (std::size_t* free_bytes, std::size_t* all_bytes),
  if (context* const owner = context::current()) owner->give_back_memory(false);
  return real(free_bytes, all_bytes);)
SAMEBITS_ENTRY_POINT(cuMemAlloc_v2, (CUdeviceptr* address, std::size_t bytes),
  return allocating([&] { return real(address, bytes); });)
SAMEBITS_ENTRY_POINT(cuMemAllocPitch_v2, (CUdeviceptr* address, std::size_t* pitch, std::size_t width, std::size_t height, unsigned element),
  return allocating([&] { return real(address, pitch, width, height, element); });)
SAMEBITS_ENTRY_POINT(cuMemCreate, (CUmemGenericAllocationHandle* memory, std::size_t bytes, const CUmemAllocationProp* kind, unsigned long long flags),
  return allocating([&] { return real(memory, bytes, kind, flags); });)
SAMEBITS_STREAM_ENTRY_POINT(cuMemAllocAsync, (CUdeviceptr* address, std::size_t bytes, CUstream stream),
  return allocating([&] { return real(address, bytes, stream); });)
SAMEBITS_STREAM_ENTRY_POINT(cuMemAllocFromPoolAsync, (CUdeviceptr* address, std::size_t bytes, CUmemoryPool pool, CUstream stream),
  return allocating([&] { return real(address, bytes, pool, stream); });)
// clang-format on

// The real driver calls this as it starts, since CUDA_INJECTION64_PATH names this library.
extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  if (!is_started_through_us) {
    count_unseen_launch(
        "It opened the CUDA driver by a path of its own, or reset LD_LIBRARY_PATH, so none of its kernels "
        "was seen. Let it find libcuda.so.1 through LD_LIBRARY_PATH.");
  }
  return 1;
}

}  // namespace samebits::driver

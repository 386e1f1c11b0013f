// Launches, and the limits that a card sets on them.
#include "runtime/launch.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "machine/card.hpp"
#include "runtime/calls.hpp"
#include "runtime/stream.hpp"

namespace samebits::emulator {
namespace {

constexpr unsigned most_block_threads = 1024;
constexpr int portable_cluster_size = 8;

struct kernel_attributes {
  std::size_t most_shared_bytes = 48 << 10;
  int most_cluster_size = portable_cluster_size;
};

kernel_attributes& attributes_of(const void* kernel) {
  static auto& known = *new std::map<const void*, kernel_attributes>;
  return known[kernel];
}

// Registers limit a real GPU too, but only nvcc knows how many a kernel takes.
int blocks_per_multiprocessor(int threads, std::size_t shared_bytes) {
  const card& gpu = chosen_card();
  const int reserved_bytes = gpu.shared_bytes_per_multiprocessor - gpu.shared_bytes_per_block;
  return std::min({gpu.blocks_per_multiprocessor, gpu.threads_per_multiprocessor / threads,
                   gpu.shared_bytes_per_multiprocessor / std::max<int>(shared_bytes + reserved_bytes, 1)});
}

int largest_cluster(const void* kernel, const CUctx_st& context) {
  require(chosen_card().has_clusters(), cudaErrorNotSupported);
  const int most = attributes_of(kernel).most_cluster_size;
  // A card that was given fewer multiprocessors, to save time, keeps its clusters.
  return context.multiprocessors == chosen_card().multiprocessors ? most
                                                                  : std::min(most, context.multiprocessors);
}

launch_description describe(const cudaLaunchConfig_t& config, std::function<void()> body) {
  launch_description launch{std::move(body), config.gridDim, config.blockDim, config.dynamicSmemBytes};
  for (const cudaLaunchAttribute& given : std::span(config.attrs, config.numAttrs)) {
    if (given.id == cudaLaunchAttributeClusterDimension) {
      launch.cluster_size = given.val.clusterDim.x;
    } else if (given.id == cudaLaunchAttributeCooperative) {
      launch.is_cooperative = given.val.cooperative != 0;
    } else {
      require(
          given.id == cudaLaunchAttributeProgrammaticStreamSerialization && chosen_card().architecture >= 90,
          cudaErrorNotSupported);
      launch.is_dependent = given.val.programmaticStreamSerializationAllowed != 0;
    }
  }
  return launch;
}

void check_limits(const launch_description& launch, const void* kernel, const CUctx_st& context) {
  const unsigned threads = launch.block_size.x * launch.block_size.y * launch.block_size.z;
  const dim3 grid = launch.grid_size;
  require(threads > 0 && threads <= most_block_threads && launch.blocks() > 0 && grid.x <= INT32_MAX &&
              std::max(grid.y, grid.z) <= UINT16_MAX,
          cudaErrorInvalidConfiguration);
  require(launch.shared_bytes <= attributes_of(kernel).most_shared_bytes, cudaErrorInvalidValue);
  if (launch.cluster_size > 1) {
    require(!launch.is_cooperative, cudaErrorNotSupported);
    require(grid.x % launch.cluster_size == 0 &&
                static_cast<int>(launch.cluster_size) <= largest_cluster(kernel, context),
            cudaErrorInvalidClusterSize);
  }
  if (launch.is_cooperative) {
    const unsigned room = context.multiprocessors * blocks_per_multiprocessor(threads, launch.shared_bytes);
    require(launch.blocks() <= room, cudaErrorCooperativeLaunchTooLarge);
  }
}

}  // namespace

cudaError_t launch_body(const cudaLaunchConfig_t& config, const void* kernel, std::function<void()> body) {
  return runtime_call([&] {
    CUstream_st& stream = stream_of(config.stream);
    launch_description launch = describe(config, std::move(body));
    check_limits(launch, kernel, stream.context());
    stream.add(std::move(launch));
  });
}

cudaError_t run_in_stream(cudaStream_t stream, std::function<void()> work) {
  return runtime_call([&] { stream_of(stream).add(std::move(work)); });
}

}  // namespace samebits::emulator

using namespace samebits::emulator;

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return run_in_stream(stream, [=] { function(data); });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* found, const void* /*kernel*/) {
  return runtime_call([&] { found->ptxVersion = found->binaryVersion = chosen_card().architecture; });
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  return runtime_call([&] {
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
      require(value <= chosen_card().shared_bytes_per_block, cudaErrorInvalidValue);
      attributes_of(kernel).most_shared_bytes = value;
    } else {
      require(attribute == cudaFuncAttributeNonPortableClusterSizeAllowed, cudaErrorNotSupported);
      attributes_of(kernel).most_cluster_size = (value != 0 ? 2 : 1) * portable_cluster_size;
    }
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int threads,
                                                          std::size_t shared_bytes) {
  return runtime_call([&] {
    const bool is_allowed = shared_bytes <= attributes_of(kernel).most_shared_bytes;
    *blocks = is_allowed ? blocks_per_multiprocessor(threads, shared_bytes) : 0;
  });
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int* size, const void* kernel,
                                                 const cudaLaunchConfig_t* /*config*/) {
  return runtime_call([&] { *size = largest_cluster(kernel, *current_context()); });
}

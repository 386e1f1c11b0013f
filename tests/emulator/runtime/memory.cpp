// Device memory and pinned memory. Both are the host's, and a list of them tells which is which.
#include <cuda.h>

#include <algorithm>
#include <map>

#include "machine/card.hpp"
#include "runtime/stream.hpp"

namespace samebits::emulator {
namespace {

enum class origin : std::uint8_t { pinned, plain, pool, graph };

std::int64_t device_bytes_in_use = 0;

struct allocation : fenced_memory {
  const origin from;

  allocation(std::size_t bytes, origin source) : fenced_memory(bytes), from(source) {
    device_bytes_in_use += device_bytes();
  }
  ~allocation() { device_bytes_in_use -= device_bytes(); }

  std::int64_t device_bytes() const { return from == origin::pinned ? 0 : size(); }

  // Once the work that uses it has run.
  void end_use() const {
    if (!fences_are_whole())
      throw kernel_failure("something wrote just outside an allocation of " + std::to_string(size()) +
                           " bytes");
    fill_with_poison();
  }
};

// By their addresses. Work that is queued may keep one alive after it has been taken off.
auto& allocations = *new std::map<const void*, std::shared_ptr<allocation>>;

// Null for pageable memory.
const allocation* allocation_at(const void* address) {
  const auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  const allocation* const found = std::prev(after)->second.get();
  return address <= found->end() ? found : nullptr;
}

cudaMemoryType type_of_memory(const void* address) {
  const allocation* const found = allocation_at(address);
  if (found == nullptr) return cudaMemoryTypeUnregistered;
  return found->from == origin::pinned ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
}

// Whether they are pageable. Otherwise the bytes must lie in one allocation.
bool is_pageable(const void* address, std::size_t bytes) {
  const allocation* const found = allocation_at(address);
  require(found == nullptr || static_cast<const unsigned char*>(address) + bytes <= found->end(),
          cudaErrorInvalidValue);
  return found == nullptr;
}

void* allocate(std::size_t bytes, origin from) {
  const auto fits = [&] { return bytes <= static_cast<std::size_t>(memory_bytes - device_bytes_in_use); };
  // A real GPU would have got on with its work, and its frees, by now.
  if (!fits() && bytes <= memory_bytes) finish_every_stream();
  require(from == origin::pinned || fits(), cudaErrorMemoryAllocation);
  const auto made = std::make_shared<allocation>(bytes, from);
  allocations[made->begin()] = made;
  return made->begin();
}

std::shared_ptr<allocation> take_off_list(void* address) {
  const auto found = allocations.extract(address);
  require(!found.empty(), cudaErrorInvalidValue);
  return found.mapped();
}

}  // namespace
}  // namespace samebits::emulator

using namespace samebits::emulator;

cudaError_t cudaMalloc(void** address, std::size_t bytes) {
  return runtime_call([&] {
    require_no_strict_capture();
    *address = allocate(bytes, origin::plain);
  });
}

cudaError_t cudaHostAlloc(void** address, std::size_t bytes, unsigned /*flags*/) {
  return runtime_call([&] {
    require_no_strict_capture();
    *address = allocate(bytes, origin::pinned);
  });
}

cudaError_t cudaFree(void* address) {
  return runtime_call([&] {
    require_no_strict_capture();
    if (address == nullptr) return;
    const auto freed = take_off_list(address);
    if (freed->from == origin::plain) finish_every_stream();
    freed->end_use();
  });
}

// A __device__ array is an ordinary one.
cudaError_t cudaGetSymbolAddress(void** address, const void* array) {
  return runtime_call([&] { *address = const_cast<void*>(array); });
}

// All pools are one, which keeps nothing back.
cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* /*properties*/) {
  return runtime_call([&] {
    require(chosen_card().has_memory_pools, cudaErrorNotSupported);
    *pool = reinterpret_cast<cudaMemPool_t>(&allocations);
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr attribute, void* /*value*/) {
  return runtime_call([&] { require(attribute == cudaMemPoolAttrReleaseThreshold, cudaErrorNotSupported); });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr attribute, void* value) {
  return runtime_call([&] {
    require(attribute == cudaMemPoolAttrUsedMemCurrent || attribute == cudaMemPoolAttrReservedMemCurrent,
            cudaErrorNotSupported);
    *static_cast<std::uint64_t*>(value) = device_bytes_in_use;
  });
}

cudaError_t cudaMallocFromPoolAsync(void** address, std::size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  return runtime_call([&] {
    require(pool != nullptr, cudaErrorInvalidValue);
    const bool is_captured = stream_of(stream).capture != nullptr;
    if (!is_captured) require_no_strict_capture();
    *address = allocate(bytes, is_captured ? origin::graph : origin::pool);
    if (is_captured) stream_of(stream).add([owned = allocations[*address]] { owned->fill_with_poison(); });
  });
}

cudaError_t cudaFreeAsync(void* address, cudaStream_t handle) {
  return runtime_call([&] {
    CUstream_st& stream = stream_of(handle);
    const auto freed = take_off_list(address);
    if (freed->from != origin::graph) require_no_capture_of(stream);
    if (stream.capture == nullptr) require_no_strict_capture();
    stream.add([freed] { freed->end_use(); });
  });
}

cudaError_t cudaMemsetAsync(void* address, int byte, std::size_t bytes, cudaStream_t stream) {
  return runtime_call([&] {
    require(!is_pageable(address, bytes), cudaErrorInvalidValue);
    stream_of(stream).add([=] { std::memset(address, byte, bytes); });
  });
}

// Pageable memory is read at once, and a copy into it waits.
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t handle) {
  return runtime_call([&] {
    CUstream_st& stream = stream_of(handle);
    const auto* const source = static_cast<const unsigned char*>(from);
    const bool waits = is_pageable(to, bytes);
    if (waits) require_no_capture_of(stream);
    if (is_pageable(from, bytes)) {
      stream.add([to, staged = std::vector(source, source + bytes)] {
        std::ranges::copy(staged, static_cast<unsigned char*>(to));
      });
    } else {
      stream.add([=] { std::copy_n(source, bytes, static_cast<unsigned char*>(to)); });
    }
    if (waits) stream.finish();
  });
}

cudaError_t cudaMemset(void* address, int byte, std::size_t bytes) {
  return cudaMemsetAsync(address, byte, bytes, nullptr);
}

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  const cudaError_t error = cudaMemcpyAsync(to, from, bytes, kind, nullptr);
  return error != cudaSuccess ? error : cudaStreamSynchronize(nullptr);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  return runtime_call([&] { *attributes = {.type = type_of_memory(address)}; });
}

// The driver numbers the types of memory as the runtime does. Nothing is managed, and the device is 0.
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* asked, void** answers,
                                CUdeviceptr address) {
  return driver_call([&] {
    const int type = type_of_memory(reinterpret_cast<const void*>(address));
    for (unsigned at = 0; at < count; ++at)
      *static_cast<int*>(answers[at]) = asked[at] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE ? type : 0;
  });
}

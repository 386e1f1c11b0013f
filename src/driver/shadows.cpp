#include "driver/shadows.hpp"

#include <algorithm>
#include <cstddef>

namespace samebits::driver {
namespace {

// More streams than this take turns.
constexpr std::size_t most_shadows = 8;
constexpr std::size_t most_ranges = 64;

bool is_idle(const shadow& one) { return SAMEBITS_REAL(cuEventQuery)(one.settled) == CUDA_SUCCESS; }

bool is_in_graph(const std::shared_ptr<shadow>& one) { return one.use_count() > 1; }

template <class Meet>
bool any_pair(const std::vector<address_range>& some, const std::vector<address_range>& others, Meet meet) {
  return std::ranges::find_first_of(some, others, meet) != some.end();
}

}  // namespace

std::shared_ptr<shadow> shadows::take(std::uint32_t planes, const shadow_use& use) {
  const auto find = [&](auto holds) {
    return std::ranges::find_if(all_, [&](const auto& one) {
      return (one->planes_asked >= planes || !is_in_graph(one)) && holds(*one);
    });
  };
  auto found =
      find([&](const shadow& one) { return one.stream_id == use.stream_id && one.planes_asked >= planes; });
  if (found == all_.end())
    found = find([&](const shadow& one) { return one.stream_id == use.stream_id || is_idle(one); });
  if (found == all_.end() && (all_.size() >= most_shadows || use.stream == own_stream_))
    found = find([](const shadow&) { return true; });
  if (found == all_.end()) {
    auto added = std::make_shared<shadow>();
    require(SAMEBITS_REAL(cuEventCreate)(&added->settled, CU_EVENT_DISABLE_TIMING));
    found = all_.insert(all_.end(), std::move(added));
  }
  // The one that was used last goes to the back, so that streams which must wait take turns.
  std::rotate(found, found + 1, all_.end());
  shadow& taken = *all_.back();
  wait_for(taken, use);
  if (taken.planes_asked < planes) {
    release(taken, use.stream);
    allocate(taken, planes, use.stream);
    finish(taken, use);
  }
  return all_.back();
}

void shadows::wait_for(const shadow& taken, const shadow_use& use) {
  if (taken.stream_id != use.stream_id)
    require(SAMEBITS_REAL(cuStreamWaitEvent)(use.stream, taken.settled, 0));
}

void shadows::wait_for_same_targets(const shadow& taken, const shadow_use& use) {
  for (const auto& other : all_) {
    if (other.get() == &taken || other->stream_id == use.stream_id) continue;
    if (any_pair(other->targets, use.targets,
                 [](address_range a, address_range b) { return a.first < b.end && b.first < a.end; })) {
      SAMEBITS_REAL(cuStreamWaitEvent)(use.stream, other->settled, 0);
    }
  }
}

bool shadows::races_with_another_thread(const shadow_use& use) const {
  return std::ranges::any_of(all_, [&](const auto& other) {
    return other->thread != std::this_thread::get_id() && other->stream_id != use.stream_id &&
           any_pair(other->targets, use.targets,
                    [](address_range a, address_range b) { return a.first == b.first && a.first != 0; }) &&
           !is_idle(*other);
  });
}

void shadows::wait_for_signals(const shadow_use& use) {
  for (const auto& other : all_) {
    if (other->may_signal && other->stream_id != use.stream_id)
      SAMEBITS_REAL(cuStreamWaitEvent)(use.stream, other->settled, 0);
  }
}

void shadows::finish(shadow& taken, const shadow_use& use) {
  const bool has_news = std::ranges::any_of(use.targets, [&](address_range one) {
    return std::ranges::find(taken.targets, one) == taken.targets.end();
  });
  if (has_news) {
    if (is_idle(taken)) taken.targets.clear();
    taken.targets.insert(taken.targets.end(), use.targets.begin(), use.targets.end());
    if (taken.targets.size() > most_ranges) {
      taken.targets = {{std::ranges::min(taken.targets, {}, &address_range::first).first,
                        std::ranges::max(taken.targets, {}, &address_range::end).end}};
    }
  }
  taken.stream_id = use.stream_id;
  taken.thread = std::this_thread::get_id();
  taken.may_signal |= use.may_signal;
  // A graph may run on a stream of another context, which cannot record this one's event.
  if (SAMEBITS_REAL(cuEventRecord)(taken.settled, use.stream) != CUDA_SUCCESS)
    SAMEBITS_REAL(cuStreamSynchronize)(use.stream);
}

// Memory from a pool comes and goes in the stream's order. cuMemFree would wait for the whole GPU.
void shadows::allocate(shadow& empty, std::uint32_t planes, CUstream stream) {
  int has_pools = 0;
  require(
      SAMEBITS_REAL(cuDeviceGetAttribute)(&has_pools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device_));
  if (has_pools != 0 && pool_ == nullptr) {
    const CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                    .location = {CU_MEM_LOCATION_TYPE_DEVICE, device_}};
    require(SAMEBITS_REAL(cuMemPoolCreate)(&pool_, &properties));
  }
  std::size_t free_bytes = 0;
  std::size_t all_bytes = 0;
  require(SAMEBITS_REAL(cuMemGetInfo)(&free_bytes, &all_bytes));
  const std::uint64_t affordable =
      std::max<std::uint64_t>(free_bytes / 2 / ptx::plane_bytes, 2 * ptx::kept_planes);
  const auto layout =
      ptx::shadow_layout::for_planes(static_cast<std::uint32_t>(std::min<std::uint64_t>(planes, affordable)));

  CUdeviceptr address = 0;
  require(pool_ != nullptr ? SAMEBITS_REAL(cuMemAllocFromPoolAsync)(&address, layout.end(), pool_, stream)
                           : SAMEBITS_REAL(cuMemAlloc)(&address, layout.end()));
  empty.address = address;
  require(SAMEBITS_REAL(cuMemsetD32Async)(address, 0, layout.links() / 4, stream));
  require(SAMEBITS_REAL(cuMemsetD32Async)(address + offsetof(ptx::shadow_header, capacity), layout.capacity,
                                          1, stream));
  require(SAMEBITS_REAL(cuMemsetD32Async)(address + offsetof(ptx::shadow_header, slot_mask), layout.slot_mask,
                                          1, stream));
  empty.layout = layout;
  empty.planes_asked = planes;
}

void shadows::release(shadow& full, CUstream stream) {
  if (full.address != 0)
    pool_ != nullptr ? SAMEBITS_REAL(cuMemFreeAsync)(full.address, stream)
                     : SAMEBITS_REAL(cuMemFree)(full.address);
  full.address = 0;
  full.planes_asked = 0;
}

bool shadows::free_larger_than(std::uint32_t planes, bool waits) {
  bool has_freed = false;
  for (const auto& one : all_) {
    if (one->address == 0 || one->layout.capacity <= planes || is_in_graph(one)) continue;
    if (waits ? SAMEBITS_REAL(cuEventSynchronize)(one->settled) != CUDA_SUCCESS : !is_idle(*one)) continue;
    release(*one, own_stream_);
    has_freed = true;
  }
  if (has_freed && pool_ != nullptr) {
    SAMEBITS_REAL(cuStreamSynchronize)(own_stream_);
    SAMEBITS_REAL(cuMemPoolTrimTo)(pool_, 0);
  }
  return has_freed;
}

}  // namespace samebits::driver

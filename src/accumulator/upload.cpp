#include "accumulator/upload.hpp"

#include "api/memory_place.hpp"

namespace samebits::detail {

array_view on_device(call& running, const array_view& array, std::string_view name) {
  engine& device = running.device();
  if (device.device() < 0 || array.size() == 0) return array;
  if (const memory_place place = place_of_memory(array.data());
      place.suits(device.device()) || !place.suits(-1))
    return array;
  const context host = context::cpu();
  call packing(host);
  const array_view dense = packing.admit_packed(array, name);
  const mutable_array_view copy = running.scratch_array(array.type(), array.shape());
  device.copy_from_host(copy.data(), dense.data(), array.size() * size_of(array.type()));
  return copy;
}

}  // namespace samebits::detail

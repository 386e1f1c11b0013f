#include "accumulator/upload.hpp"

#include "api/call.hpp"
#include "api/columns.hpp"

namespace samebits::detail {

array_view uploads::on_device(const array_view& array, std::string_view name) {
  if (!where_.is_cuda() || array.size() == 0 || is_device_memory(array.data())) return array;
  const context host = context::cpu();
  call packing(host);
  packing.admit(array, name);
  array_view dense = array;
  if (const column source = line_of(array); !source.dense) {
    dense = {packing.scratch(array.size() * size_of(array.type())), array.type(), array.shape()};
    packing.for_each(array.size(), copy_task{source, line_of(dense), packing.shared_fault()});
  }
  return copies_.emplace_back(buffer::from_host(where_, dense));
}

}  // namespace samebits::detail

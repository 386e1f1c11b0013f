#include "accumulator/upload.hpp"

#include "api/columns.hpp"

namespace samebits::detail {

array_view packed(call& running, const array_view& array, std::string_view name) {
  running.admit(array, name);
  const column source = line_of(array);
  if (source.dense) return array;
  const array_view dense(running.scratch(array.size() * size_of(array.type())), array.type(), array.shape());
  running.for_each(array.size(), copy_task{source, line_of(dense), running.shared_fault()});
  return dense;
}

array_view uploads::on_device(const array_view& array, std::string_view name) {
  if (!where_.is_cuda() || array.size() == 0 || is_device_memory(array.data())) return array;
  const context host = context::cpu();
  call packing(host);
  return copies_.emplace_back(buffer::from_host(where_, packed(packing, array, name)));
}

}  // namespace samebits::detail

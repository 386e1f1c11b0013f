#include "samebits/buffer.hpp"

#include "api/call.hpp"
#include "api/checks.hpp"
#include "api/columns.hpp"

namespace samebits {
namespace {

using namespace detail;

void require_dense_on_host(const array_view& array, std::string_view name) {
  if (array.size() == 0) return;
  require_location(-1, array, name);
  if (!line_of(array).dense) throw value_error(std::string(name) + " must be dense, row-major and aligned");
}

}  // namespace

buffer::buffer(const context& where, dtype type, const extents& shape)
    : where_(where),
      memory_(where._engine().allocate(checked_bytes(type, shape))),
      view_(memory_.get(), type, shape) {}

buffer buffer::from_host(const context& where, const array_view& source) {
  require_dense_on_host(source, "source");
  buffer copy(where, source.type(), source.shape());
  if (copy.size() > 0)
    where._engine().copy_from_host(copy.data(), source.data(), copy.size() * size_of(copy.type()));
  return copy;
}

void buffer::to_host(const mutable_array_view& target) const {
  if (target.type() != type())
    throw type_error("the buffer holds " + text_of(type()) + ", not " + text_of(target.type()));
  if (target.size() != size()) require_shape(target, "target", shape());
  require_dense_on_host(target, "target");
  where_.wait();
  if (size() > 0) where_._engine().copy_to_host(target.data(), data(), size() * size_of(type()));
}

}  // namespace samebits

#include "library.hpp"

#include <algorithm>
#include <vector>

namespace samebits::python {
namespace {

class library_allocator final : public scratch_allocator {
 public:
  explicit library_allocator(nb::handle adapter) : adapter_(adapter) {}

  void* allocate(std::size_t bytes, int device, CUstream_st* stream) override {
    const held_gil locked;
    static const nb::handle lend = interned("lend");
    nb::object loan = call_method(adapter_, lend, bytes, device, reinterpret_cast<std::uintptr_t>(stream));
    if (loan.is_none()) return nullptr;
    void* const memory = PyLong_AsVoidPtr(nb::int_(loan).ptr());
    loans_.emplace_back(memory, loan.release());
    return memory;
  }

  void deallocate(void* memory, std::size_t /*bytes*/, int /*device*/,
                  CUstream_st* /*stream*/) noexcept override {
    const held_gil locked;
    static const nb::handle take_back = interned("take_back");
    const auto found = std::ranges::find(loans_, memory, &std::pair<void*, nb::handle>::first);
    const nb::object loan = nb::steal(found->second);
    loans_.erase(found);
    try {
      call_method(adapter_, take_back, loan);
    } catch (nb::python_error& error) {
      error.discard_as_unraisable(adapter_);
    }
  }

 private:
  nb::handle adapter_;
  std::vector<std::pair<void*, nb::handle>> loans_;
};

}  // namespace

std::optional<std::uintptr_t> library::begin_call(int device) const {
  static const nb::handle name = interned("begin_call");
  if (!*this) return 0;
  const nb::object stream = call_method(adapter_, name, device);
  return stream.is_none() ? std::nullopt : std::optional(nb::cast<std::uintptr_t>(stream));
}

bool library::has_64_bits() const {
  static const nb::handle name = interned("has_64_bits");
  return !*this || nb::cast<bool>(call_method(adapter_, name));
}

nb::object library::empty(dtype type, const extents& shape, int device) const {
  static const nb::handle name = interned("empty");
  return *this ? call_method(adapter_, name, tuple_of(shape), static_cast<int>(type), device) : nb::none();
}

nb::object library::finish(nb::handle result) const {
  static const nb::handle name = interned("finish");
  return call_method(adapter_, name, result);
}

void library::note_write(nb::handle array) const {
  static const nb::handle name = interned("note_write");
  if (*this) call_method(adapter_, name, array);
}

std::shared_ptr<scratch_allocator> library::allocator() const {
  return *this ? std::make_shared<library_allocator>(adapter_) : nullptr;
}

nb::tuple tuple_of(const extents& shape) {
  auto result = nb::steal<nb::tuple>(PyTuple_New(shape.size()));
  if (!result.is_valid()) throw nb::python_error();
  for (int axis = 0; axis < shape.size(); ++axis)
    PyTuple_SetItem(result.ptr(), axis, nb::int_(shape[axis]).release().ptr());
  return result;
}

void empty_library_caches() {
  const held_gil locked;
  call_python(nb::object(nb::module_::import_("samebits._libraries").attr("empty_caches")));
}

}  // namespace samebits::python

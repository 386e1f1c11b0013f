#include "plain_tensor.hpp"

#include "dlpack.hpp"

namespace samebits::python {
namespace {

// These references last as long as the process.
struct {
  const DLPackExchangeAPI* exchange = nullptr;
  library adapter;
  nb::handle tensor_type, parameter_type, is_grad_enabled, forward_mode;
  nb::handle requires_grad, is_neg, level;
} torch;

bool could_lose_a_derivative(nb::handle tensor) {
  if (nb::cast<int>(torch.forward_mode.attr(torch.level)) >= 0) return true;
  return tensor.attr(torch.requires_grad).is(Py_True) && call_python(torch.is_grad_enabled).is(Py_True);
}

}  // namespace

void recognize_tensors(nb::handle module, nb::handle adapter) {
  const auto keep = [](nb::object found) { return found.release(); };
  const nb::handle tensor_type = keep(module.attr("Tensor"));
  const nb::object capsule = nb::getattr(tensor_type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0) return;
  const auto* exchange =
      static_cast<const DLPackExchangeAPI*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  if (exchange->header.version.major != DLPACK_MAJOR_VERSION ||
      exchange->dltensor_from_py_object_no_sync == nullptr)
    return;
  torch = {exchange,
           library(adapter.inc_ref()),
           tensor_type,
           keep(module.attr("nn").attr("Parameter")),
           keep(module.attr("is_grad_enabled")),
           keep(module.attr("autograd").attr("forward_ad")),
           interned("requires_grad"),
           interned("is_neg"),
           interned("_current_level")};
}

std::optional<imported_array> import_plain_tensor(nb::handle array, const char* name, role use) {
  if (!array.type().is(torch.tensor_type) && !array.type().is(torch.parameter_type)) return std::nullopt;
  if (has_gradient(use) && could_lose_a_derivative(array)) return std::nullopt;
  if (!call_method(array, torch.is_neg).is(Py_False)) return std::nullopt;
  DLTensor tensor{};
  if (torch.exchange->dltensor_from_py_object_no_sync(array.ptr(), &tensor) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  if (!find_dtype(tensor.dtype) || !find_device(tensor.device)) return std::nullopt;
  imported_array found = view_of_dlpack(tensor, name);
  found.from = torch.adapter;
  found.owner = nb::borrow(array);
  return found;
}

}  // namespace samebits::python

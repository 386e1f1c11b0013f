// DLPack's capsules, element types and devices.
#pragma once

#include <nanobind/ndarray.h>

#include <optional>
#include <string>

#include "import_array.hpp"

namespace samebits::python {

inline constexpr int dtype_count = static_cast<int>(dtype::float64) + 1;

inline nb::dlpack::dtype to_dlpack(dtype type) {
  using code = nb::dlpack::dtype_code;
  code kind = detail::is_signed_integer(type) ? code::Int : code::UInt;
  if (type == dtype::boolean) kind = code::Bool;
  if (detail::is_float(type)) kind = type == dtype::bfloat16 ? code::Bfloat : code::Float;
  return {static_cast<std::uint8_t>(kind), static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

inline std::optional<dtype> find_dtype(nb::dlpack::dtype given) {
  for (int number = dtype_count - 1; number >= 0; --number) {
    if (to_dlpack(static_cast<dtype>(number)) == given) return static_cast<dtype>(number);
  }
  return std::nullopt;
}

inline std::optional<int> find_device(nb::dlpack::device given) {
  const int kind = given.device_type;
  if (kind == nb::device::cpu::value || kind == nb::device::cuda_host::value) return -1;
  if (kind == nb::device::cuda::value || kind == nb::device::cuda_managed::value) return given.device_id;
  return std::nullopt;
}

inline imported_array view_of_dlpack(const nb::dlpack::dltensor& tensor, const char* name) {
  const std::optional<dtype> type = find_dtype(tensor.dtype);
  if (!type) {
    throw type_error(std::string(name) + " has DLPack type code " + std::to_string(tensor.dtype.code) +
                     " with " + std::to_string(tensor.dtype.bits) +
                     " bits, but must hold bool, integers or real floats");
  }
  const std::optional<int> device = find_device(tensor.device);
  if (!device) {
    throw value_error(std::string(name) + " is on DLPack device type " +
                      std::to_string(tensor.device.device_type) + ", but must be on the CPU or a CUDA GPU");
  }
  void* const data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  const extents shape(std::span<const std::int64_t>(tensor.shape, tensor.ndim));
  if (tensor.strides == nullptr) return {{data, *type, shape}, *device};
  extents strides;
  for (int axis = 0; axis < tensor.ndim; ++axis) strides.push_back(tensor.strides[axis] * size_of(*type));
  return {{data, *type, shape, strides}, *device};
}

inline const nb::dlpack::dltensor& tensor_in(nb::handle capsule, const char* name, bool for_writing) {
  struct versioned_tensor {
    std::uint32_t major, minor;
    void* manager;
    void (*deleter)(versioned_tensor*);
    std::uint64_t flags;
    nb::dlpack::dltensor tensor;
  };
  constexpr std::uint64_t read_only_or_copied = 3;

  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0)
    return *static_cast<const nb::dlpack::dltensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
  const auto* held =
      static_cast<const versioned_tensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
  if (held == nullptr) throw nb::python_error();
  if (held->major != 1)
    throw type_error(std::string(name) + " uses DLPack " + std::to_string(held->major) + ", not DLPack 1");
  if (for_writing && (held->flags & read_only_or_copied) != 0)
    throw value_error(std::string(name) + " is read-only");
  return held->tensor;
}

}  // namespace samebits::python

// DLPack's capsules, element types and devices.
#pragma once

#include <dlpack/dlpack.h>

#include <optional>
#include <string>

#include "import_array.hpp"

namespace samebits::python {

inline constexpr int dtype_count = static_cast<int>(dtype::float64) + 1;

inline DLDataType to_dlpack(dtype type) {
  DLDataTypeCode kind = detail::is_signed_integer(type) ? kDLInt : kDLUInt;
  if (type == dtype::boolean) kind = kDLBool;
  if (detail::is_float(type)) kind = type == dtype::bfloat16 ? kDLBfloat : kDLFloat;
  return {static_cast<std::uint8_t>(kind), static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

inline std::optional<dtype> find_dtype(DLDataType given) {
  for (int number = dtype_count - 1; number >= 0; --number) {
    const auto [code, bits, lanes] = to_dlpack(static_cast<dtype>(number));
    if (code == given.code && bits == given.bits && lanes == given.lanes) return static_cast<dtype>(number);
  }
  return std::nullopt;
}

inline std::optional<int> find_device(DLDevice given) {
  if (given.device_type == kDLCPU || given.device_type == kDLCUDAHost) return -1;
  if (given.device_type == kDLCUDA || given.device_type == kDLCUDAManaged) return given.device_id;
  return std::nullopt;
}

inline imported_array view_of_dlpack(const DLTensor& tensor, const char* name) {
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

inline const DLTensor& tensor_in(nb::handle capsule, const char* name, bool for_writing) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0)
    return static_cast<const DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"))->dl_tensor;
  const auto* held =
      static_cast<const DLManagedTensorVersioned*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
  if (held == nullptr) throw nb::python_error();
  if (held->version.major != DLPACK_MAJOR_VERSION) {
    throw type_error(std::string(name) + " uses DLPack " + std::to_string(held->version.major) +
                     ", not DLPack " + std::to_string(DLPACK_MAJOR_VERSION));
  }
  if (for_writing && (held->flags & (DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED)) != 0)
    throw value_error(std::string(name) + " is read-only");
  return held->dl_tensor;
}

}  // namespace samebits::python

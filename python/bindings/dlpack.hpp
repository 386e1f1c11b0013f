// DLPack's capsules, element types and devices.
#pragma once

#include <nanobind/ndarray.h>

#include <string>

#include "samebits/dtype.hpp"
#include "samebits/error.hpp"

namespace samebits::python {

namespace nb = nanobind;

inline constexpr int dtype_count = static_cast<int>(dtype::float64) + 1;

inline nb::dlpack::dtype to_dlpack(dtype type) {
  using code = nb::dlpack::dtype_code;
  code kind = detail::is_signed_integer(type) ? code::Int : code::UInt;
  if (type == dtype::boolean) kind = code::Bool;
  if (detail::is_float(type)) kind = type == dtype::bfloat16 ? code::Bfloat : code::Float;
  return {static_cast<std::uint8_t>(kind), static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

inline dtype dtype_from_dlpack(nb::dlpack::dtype given, const char* name) {
  for (int number = dtype_count - 1; number >= 0; --number) {
    if (to_dlpack(static_cast<dtype>(number)) == given) return static_cast<dtype>(number);
  }
  throw type_error(std::string(name) + " has DLPack type code " + std::to_string(given.code) + " with " +
                   std::to_string(given.bits) + " bits, but must hold bool, integers or real floats");
}

inline int device_from_dlpack(nb::dlpack::device given, const char* name) {
  const int kind = given.device_type;
  if (kind == nb::device::cpu::value || kind == nb::device::cuda_host::value) return -1;
  if (kind == nb::device::cuda::value || kind == nb::device::cuda_managed::value) return given.device_id;
  throw value_error(std::string(name) + " is on DLPack device type " + std::to_string(kind) +
                    ", but must be on the CPU or a CUDA GPU");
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

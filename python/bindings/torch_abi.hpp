// PyTorch from C++, without its headers or its libraries at build time, so that one wheel serves every
// release.
//
// Tensors go through PyTorch's stable C interface. That interface cannot serve for the kernels themselves: it
// has no way to call the kernel that another stands over, and it refuses operators that take a Scalar. So
// this file also knows one function and four layouts of PyTorch's C++: a kernel, a boxed value, and a boxed
// string and list. samebits/_torch_private.py names the releases that have them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "samebits/allocator.hpp"
#include "samebits/array.hpp"

namespace samebits::python::torch {

// Finds the functions in the libraries that PyTorch has loaded from `folder`. Throws if one is missing.
void load(const std::string& folder);

struct tensor_view {
  mutable_array_view array;
  // The CUDA device's number, or -1 for the CPU.
  int device;
  bool is_contiguous;
};

// c10::IValue, which holds an argument or a result. It does not give up what it holds until `release` is
// called.
class value {
 public:
  // Nothing for a value of another kind, or for a tensor that the library cannot read.
  std::optional<tensor_view> tensor() const;
  std::optional<std::int64_t> integer() const;
  std::optional<double> number() const;
  // One that is defined.
  bool is_tensor() const;
  bool is_true() const;
  // These are empty for a value of another kind.
  std::string_view text() const;
  std::span<const value> items() const;

  // These give None if PyTorch fails, as it does when it is out of memory.
  value clone() const;
  static value empty(dtype type, const extents& shape, int device);

  void release();

 private:
  static value adopt(void* handle);

  union {
    std::int64_t integer_ = 0;
    double number_;
    void* object_;
  };
  // 0 is None.
  std::uint32_t tag_ = 0;
};

// Releases a value that nobody has taken.
class owned_value {
 public:
  explicit owned_value(value held) : held_(held) {}
  ~owned_value() { held_.release(); }
  owned_value(const owned_value&) = delete;
  owned_value& operator=(const owned_value&) = delete;

  const value* operator->() const { return &held_; }
  value take() { return std::exchange(held_, {}); }

 private:
  value held_;
};

// std::vector<c10::IValue>. A kernel finds its arguments at the end, and leaves its results in their place.
struct stack {
  value* begin;
  value* end;
  value* capacity;
};

using boxed_function = void (*)(void* functor, const void* operator_handle, std::uint64_t keys,
                                stack* values);

// The start of c10::KernelFunction.
struct kernel {
  void* functor;
  boxed_function function;

  void operator()(const void* operator_handle, std::uint64_t keys, stack* values) const {
    function(functor, operator_handle, keys, values);
  }
};

// For the rest of the process. `name` is as "aten::index_add", and `key` is the number of a dispatch key.
void register_kernel(const std::string& name, const std::string& overload, int key, boxed_function function);

CUstream_st* current_stream(int device);

// Lends memory from PyTorch's cache, for work on the current stream.
std::shared_ptr<scratch_allocator> allocator();

}  // namespace samebits::python::torch

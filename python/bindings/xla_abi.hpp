// The part of XLA's foreign-function ABI that our handlers use. Declaring it here lets the package build
// without JAX. tests/python/jax_tests/test_jax_abi.py checks every offset and number against the installed
// jaxlib.
#pragma once

#include <cstddef>
#include <cstdint>

namespace samebits::python::xla {

// The layouts below hold for these versions, and later ones may only append to them.
inline constexpr int major_version = 0;
inline constexpr int oldest_minor_version = 1;
inline constexpr int newest_minor_version = 4;

inline constexpr int asks_for_metadata = 1;

enum class status : int { invalid_argument = 3, out_of_memory = 8, out_of_range = 11, internal = 13 };

// XLA's number for each samebits::dtype.
inline constexpr int type_numbers[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 16, 11, 12};

struct error;
struct invocation;

struct extension {
  std::size_t bytes;
  int kind;
  extension* next;
};

// Begins most records.
struct preamble {
  std::size_t bytes;
  extension* extensions = nullptr;
};

struct version {
  preamble head;
  int major;
  int minor;
};

struct metadata {
  std::size_t bytes;
  version written_for;
  std::uint32_t traits;
};

struct metadata_request {
  extension head;
  metadata* answer;
};

struct text {
  const char* data;
  std::size_t length;
};

struct number {
  int type;
  const void* value;
};

struct array {
  preamble head;
  int type;
  void* data;
  std::int64_t rank;
  const std::int64_t* shape;
};

struct array_list {
  preamble head;
  std::int64_t count;
  const int* kinds;
  const array* const* items;
};

struct attribute_list {
  preamble head;
  std::int64_t count;
  const int* kinds;
  const text* const* names;
  const void* const* values;
};

struct error_request {
  preamble head{sizeof(error_request)};
  const char* message;
  status code;
};

struct error_disposal {
  preamble head{sizeof(error_disposal)};
  error* unwanted;
};

struct stream_request {
  preamble head{sizeof(stream_request)};
  invocation* call;
  void* stream = nullptr;
};

struct memory_request {
  preamble head{sizeof(memory_request)};
  invocation* call;
  std::size_t bytes;
  std::size_t alignment;
  void* memory = nullptr;
};

struct memory_return {
  preamble head{sizeof(memory_return)};
  invocation* call;
  std::size_t bytes;
  void* memory;
};

struct services {
  preamble head;
  version offered;
  const void* unused_1;
  error* (*make_error)(error_request*);
  const void* unused_2;
  void (*drop_error)(error_disposal*);
  const void* unused_3;
  error* (*find_stream)(stream_request*);
  const void* unused_4[4];
  error* (*allocate)(memory_request*);
  error* (*deallocate)(memory_return*);
};

struct frame {
  preamble head;
  const services* runtime;
  invocation* call;
  int stage;
  array_list inputs;
  array_list outputs;
  attribute_list attributes;
};

}  // namespace samebits::python::xla

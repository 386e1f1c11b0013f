// One call from Python: its arrays, the device and stream that they imply, and its results.
//
//   array_call call;
//   const array_view x = call.read(object, "x");
//   const output total = call.allocate(x.type(), {});
//   call.run([&](const context& where) { sum(where, x, total.view); });
//   return call.finish(total);
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/strategy.hpp"
#include "import_array.hpp"
#include "samebits/context.hpp"

namespace samebits::python {

struct output {
  nb::object array;
  mutable_array_view view;
};

// "cpu" or "cuda:N".
std::string device_name(int device);

// For tests: the strategy that every later call asks for.
void force_strategy(detail::strategy method);

class array_call {
 public:
  array_call() = default;
  // For a call whose device is fixed beforehand by `holder`, such as "the accumulator". -1 is the CPU.
  array_call(int device, const char* holder) : device_(device), first_name_(holder) {}

  // Views last as long as the call. All of its arrays must be on one device. On a GPU the first array's
  // library names the stream.
  array_view read(nb::handle array, const char* name, role use = role::values);
  // As read, but an empty list counts as integers.
  array_view read_keys(nb::handle array, const char* name);
  mutable_array_view write(nb::handle array, const char* name);
  // Takes part in the call, having been imported already.
  mutable_array_view admit(imported_array array, const char* name);

  // Fixed by its first use, which must come after the first array.
  const context& where();
  bool is_on_default_stream() const { return stream_.value_or(0) <= 1; }

  // What the caller's library uses in place of a 64-bit result type: JAX may have none.
  dtype usual(dtype type) const;
  // An array on the call's device, from the caller's library if that can be written to.
  // If `elements` are too few to reach most of it, NumPy's comes zeroed, and so stays mostly untouched.
  output allocate(dtype type, const extents& shape, std::int64_t elements = INT64_MAX);
  // The same, holding a copy of an array on the call's device, or of a dense one on the host.
  output copy(const array_view& source);
  output copy_from_host(const array_view& source);

  // Runs work(context) without the GIL. On a GPU it waits only if the data can make the work fail, or if an
  // array's owner would not know to wait for this stream.
  template <class Work>
  void run(const Work& work, bool can_fail = false) {
    const context& place = where();
    const nb::gil_scoped_release unlocked;
    work(place);
    if (can_fail || must_wait_) place.wait();
  }

  // The caller's kind of array. For NumPy, a result without axes is a scalar.
  nb::object finish(const output& result) const;

 private:
  void follow_stream_of(nb::handle library);

  std::optional<int> device_;
  const char* first_name_ = nullptr;
  nb::handle library_;
  std::optional<std::uintptr_t> stream_;
  bool must_wait_ = false;
  std::optional<context> where_;
  std::vector<nb::object> owners_;
};

}  // namespace samebits::python

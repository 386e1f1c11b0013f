// One call from Python. This is the one place that decides which device and stream own its arrays, whose
// allocator lends its scratch, and whether it must wait.
//
//   array_call call;
//   const array_view x = call.read(object, "x");
//   const result_description result = describe_reduce(..., call.wish(type));
//   const output total = call.allocate(result.type, result.shape);
//   call.run([&](const context& where) { sum(where, x, total.view); }, result.can_fail);
//   return call.finish(total);
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/front_end.hpp"
#include "import_array.hpp"

namespace samebits::python {

struct output {
  nb::object array;
  mutable_array_view view;
};

// "cpu" or "cuda:N".
std::string device_name(int device);

// What every later call is given.
struct call_settings {
  std::size_t scratch_limit = SIZE_MAX;
  // For tests: a number among detail::strategy_names.
  int forced_strategy = 0;
};

inline call_settings settings;

class array_call {
 public:
  array_call() = default;
  // For a call whose device is fixed beforehand by `holder`, such as "the accumulator". -1 is the CPU.
  array_call(int device, const char* holder) : device_(device), first_name_(holder) {}

  // Views last as long as the call. All of its arrays must be on one device. On a GPU the first array's
  // library names the stream.
  array_view read(nb::handle array, const char* name, role use = role::values);
  // As read, but an empty list counts as integers, and Groups as their index.
  array_view read_index(nb::handle array, const char* name, role use = role::index);
  // The same, but Groups stay grouped.
  detail::given_index read_groups_or_index(nb::handle array, const char* name, role use = role::index);
  std::optional<array_view> read_if_given(nb::handle array, const char* name, role use = role::values);
  mutable_array_view write(nb::handle array, const char* name);
  // Takes part in the call, having been imported already.
  mutable_array_view admit(imported_array array, const char* name);

  // Fixed by its first use, which must come after the first array.
  const context& where();
  int device() const { return device_.value_or(-1); }
  const library& callers_library() const { return library_; }
  bool is_on_default_stream() const { return stream_.value_or(0) <= 1; }
  // Gives another context this call's scratch limit and allocator.
  void lend_to(const context& other) const;

  // `type` may be None.
  detail::result_wish wish(nb::handle type = nb::none()) const;
  // An array on the call's device, from the caller's library if that can be written to.
  // If `elements` are too few to reach most of it, NumPy's comes zeroed, and so stays mostly untouched.
  output allocate(dtype type, const extents& shape, std::int64_t elements = INT64_MAX);
  // Allocates while the call runs, and appends to `made`.
  detail::array_maker maker(std::vector<output>& made, std::int64_t elements = INT64_MAX);
  // A copy of an array on the call's device.
  output copy(const array_view& original, std::optional<dtype> type = std::nullopt);

  // Runs work(context) without the GIL. On a GPU it waits only if the data can make the work fail, or if an
  // array's owner would not know to wait for this stream.
  template <class Work>
  void run(const Work& work, const bool& can_fail = false) {
    const context& place = where();
    const released_gil unlocked;
    work(place);
    if (can_fail || must_wait_) place.wait();
  }

  // The caller's kind of array. For NumPy, a result without axes is a scalar.
  nb::object finish(const output& result) const;

 private:
  void require_device(int device, const char* name);
  void follow_library(const library& owner);
  void follow_stream_of(const library& owner);

  std::optional<int> device_;
  const char* first_name_ = nullptr;
  library library_;
  std::optional<std::uintptr_t> stream_;
  bool must_wait_ = false;
  std::optional<context> where_;
  std::vector<nb::object> owners_;
};

}  // namespace samebits::python

// What this library knows about the driver's handles: one table for each pair of types, for all threads.
#pragma once

#include <map>
#include <mutex>

namespace samebits::driver {

template <class Handle, class Value>
class registry {
 public:
  static void set(Handle handle, Value value) {
    const std::lock_guard lock(the().lock_);
    the().values_[handle] = std::move(value);
  }

  // An empty value if there is none.
  static Value find(Handle handle) {
    const std::lock_guard lock(the().lock_);
    const auto found = the().values_.find(handle);
    return found == the().values_.end() ? Value() : found->second;
  }

  static void erase(Handle handle) {
    const std::lock_guard lock(the().lock_);
    the().values_.erase(handle);
  }

 private:
  // It is never destroyed, since a program's own destructors may still call the driver.
  static registry& the() {
    static auto* const one = new registry;
    return *one;
  }

  std::mutex lock_;
  std::map<Handle, Value> values_;
};

}  // namespace samebits::driver

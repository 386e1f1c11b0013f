// The GIL, and calls into Python. Once Python is ending, it stops any other thread that asks for the GIL by
// unwinding its stack, which aborts a process in C++ frames. Such a thread sleeps here until the process
// ends.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <utility>

namespace samebits::python {

namespace nb = nanobind;

template <class Step>
auto unless_python_ends(const Step& step) {
  try {
    return step();
  } catch (abi::__forced_unwind&) {
    while (true) pause();
  }
}

// Set while this thread has given up the GIL.
inline thread_local PyThreadState* suspended_thread = nullptr;

inline void resume_thread() {
  unless_python_ends([] { PyEval_RestoreThread(std::exchange(suspended_thread, nullptr)); });
}

class released_gil {
 public:
  released_gil() { suspended_thread = PyEval_SaveThread(); }
  ~released_gil() { resume_thread(); }
  released_gil(const released_gil&) = delete;
  released_gil& operator=(const released_gil&) = delete;
};

// For code that the library calls back, whether or not the GIL was released.
class held_gil {
 public:
  held_gil() {
    if (was_released_) resume_thread();
  }
  ~held_gil() {
    if (was_released_) suspended_thread = PyEval_SaveThread();
  }
  held_gil(const held_gil&) = delete;
  held_gil& operator=(const held_gil&) = delete;

 private:
  bool was_released_ = suspended_thread != nullptr;
};

template <class Invoke, class... Arguments>
nb::object invoke_python(Invoke invoke, nb::handle target, const Arguments&... arguments) {
  const nb::object held[] = {nb::object(), nb::cast(arguments)...};
  PyObject* pointers[sizeof...(arguments) + 1];
  for (std::size_t at = 0; at < std::size(held); ++at) pointers[at] = held[at].ptr();
  PyObject* const result =
      unless_python_ends([&] { return invoke(target.ptr(), pointers + 1, sizeof...(arguments), nullptr); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

template <class... Arguments>
nb::object call_python(nb::handle function, const Arguments&... arguments) {
  return invoke_python(PyObject_Vectorcall, function, arguments...);
}

// A name that is made once, and lasts as long as the process.
inline nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

template <class... Arguments>
nb::object call_method(nb::handle object, nb::handle name, const Arguments&... arguments) {
  return invoke_python(PyObject_VectorcallMethod, name, object, arguments...);
}

}  // namespace samebits::python

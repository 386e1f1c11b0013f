// Libraries that are opened only when they are needed, so that no program fails to start for lack of one.
#pragma once

#include <dlfcn.h>

#include <initializer_list>
#include <stdexcept>
#include <string>

namespace samebits::driver {

// From the first of these libraries that has it.
template <class Signature>
Signature* function_in(std::initializer_list<const char*> libraries, const char* name) {
  for (const char* file : libraries) {
    void* const library = dlopen(file, RTLD_NOW);
    if (void* const found = library == nullptr ? nullptr : dlsym(library, name))
      return reinterpret_cast<Signature*>(found);
  }
  throw std::runtime_error(std::string(*libraries.begin()) + " is not installed");
}

}  // namespace samebits::driver

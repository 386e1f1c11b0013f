// A GPU thread is a fibre: a stack of its own, which runs until it hands the processor to another.
#pragma once

#include <vector>

namespace samebits::emulator {

// Saves the caller's registers on its stack and its stack pointer in `from`, and goes on where `to` left off.
// swapcontext does the same with a system call, and so takes fifty times as long.
extern "C" void samebits_switch_stacks(void** from, void* to);

class fibre {
 public:
  static constexpr int stack_count = 1024;

  // `entry` must not return. Fibres with the same stack number share the stack, so all but one of them must
  // be set aside.
  void start(int stack_number, void (*entry)());

  // Appends the part of the stack that is in use, and takes it off the end again.
  void set_aside(std::vector<unsigned char>& store) const;
  void bring_back(std::vector<unsigned char>& store) const;

  void* stack_pointer = nullptr;

 private:
  unsigned char* stack_top_ = nullptr;
};

}  // namespace samebits::emulator

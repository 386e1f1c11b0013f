#include "ptx/causes.hpp"

namespace samebits::ptx {

std::string_view explanation(cause why) {
  switch (why) {
    case cause::float_add:
      return "Atomic float adds round in the order that threads arrive.";
    case cause::result_is_used:
      return "It uses the result of an atomic float add, which depends on order. Read the total in a later "
             "kernel.";
    case cause::compare_and_swap_loop:
      return "It does float arithmetic in a compare-and-swap loop. Use atomicAdd, and build for a GPU that "
             "has it.";
    case cause::bulk_add:
      return "It adds floats in bulk, which cannot be made exact. Use atomicAdd.";
    case cause::ticket:
      return "An atomic's result picks a place or is stored, and that depends on order. Use a prefix sum, or "
             "sort "
             "afterwards.";
    case cause::exchange:
      return "The order of threads decides whose atomic exchange wins. Use atomicMin or atomicMax.";
    case cause::add_under_lock:
      return "It adds floats under a lock, in the order that threads take it. Use atomicAdd.";
    case cause::sees_target:
      return "It reads or overwrites memory that it adds floats to. Do that in another kernel.";
    case cause::cannot_guard:
      return "A matrix or bulk access may touch memory that it adds floats to. Give the totals an allocation "
             "of "
             "their own.";
    case cause::signals_others:
      return "It tells other threads that its float adds are done. Read the totals in a later kernel.";
    case cause::calls_through_pointer:
      return "It may add floats behind a call through a pointer. Call the function by name.";
    case cause::adds_across_cluster:
      return "Other blocks of its cluster may reach the shared memory that it adds floats to. Add in global "
             "memory.";
    case cause::splits_block_barrier:
      return "It adds floats in shared memory, and only some threads use barrier 0. Give those another "
             "barrier.";
    case cause::keeps_active_mask:
      return "It uses a mask from __activemask() that it took before a float add, which could deadlock once "
             "the add is rewritten. Take the mask again after the add.";
    case cause::cannot_be_copied:
      return "It adds floats, and uses a texture reference, a function's address or the size of its shared "
             "memory, "
             "which a rewritten kernel cannot share. Pass that as an argument.";
    case cause::lost_update:
      return "Threads write one address without an atomic. Use atomicAdd, or the atomic for this operation.";
  }
  return {};
}

}  // namespace samebits::ptx

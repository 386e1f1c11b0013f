// Pointer analysis: where each address comes from, and which field of an array of structs it picks.
#pragma once

#include "ptx/program.hpp"

namespace samebits::ptx {

struct origin {
  enum class kind : std::uint8_t {
    // Eight bytes of the kernel's arguments. Only the launch shows whether they are a pointer.
    argument,
    global_variable,
    shared_variable,
    // All `.extern .shared` arrays are this one.
    dynamic_shared,
    // The address of a parameter of the kernel.
    parameter,
    // Local or constant memory.
    unwritable_by_adds,
    // The driver's own memory for a grid's barrier.
    driver,
  };
  kind is;
  int parameter = none;
  std::int64_t offset = 0;
  std::string_view name;

  bool operator==(const origin&) const = default;
  bool is_shared() const { return is == kind::shared_variable || is == kind::dynamic_shared; }
  bool is_global() const { return is == kind::argument || is == kind::global_variable; }
};

// A value is one of its origins, plus `offset`, plus some multiple of `stride`. An integer has no origin.
struct address_form {
  bool is_known = false;
  // It may also be any other pointer, such as one that was loaded from memory.
  bool may_be_anything = false;
  std::vector<int> origins;
  std::uint64_t stride = 0;
  std::int64_t offset = 0;

  bool operator==(const address_form&) const = default;
  bool may_be_pointer() const { return may_be_anything || !origins.empty(); }
  bool is_constant() const { return !may_be_pointer() && stride == 0; }
};

// One address that a step reads or writes.
struct access : memory_operand {
  int step = none;
  // Only the origins that lie in its spaces are kept.
  address_form form;
  bool may_be_global = false;
  bool may_be_shared = false;
};

class addresses {
 public:
  explicit addresses(const program& code);

  const std::vector<origin>& origins() const { return origins_; }
  // In the order of their steps. Those of the driver's own memory are left out.
  const std::vector<access>& accesses() const { return accesses_; }
  bool is_drivers(int step) const { return is_drivers_[step]; }

 private:
  address_form form_of(int at, const element& name);
  address_form form_of(int at, std::size_t operand);
  address_form result_of(int at, std::size_t lane);
  address_form loaded(int at, std::size_t lane);
  address_form at_origin(const origin& where);
  void merge(int value, const address_form& form, std::vector<int>& pending);
  void add_access(int at, const memory_operand& place, bool shared_is_generic);

  const program& code_;
  std::vector<origin> origins_;
  std::vector<address_form> forms_;
  std::vector<access> accesses_;
  flags is_drivers_;
};

}  // namespace samebits::ptx

// A cubin is an ELF file. One that was built with line information also holds the PTX that it came from.
#pragma once

#include <elf.h>

#include <map>
#include <string>
#include <vector>

#include "driver/byte_reader.hpp"
#include "ptx/source_lines.hpp"

namespace samebits::driver {

// Everything here throws `malformed`.
class cubin {
 public:
  explicit cubin(std::string_view bytes);

  // The length of the file that starts here. The driver's own calls take no length either.
  static std::size_t length_at(const char* start);

  // One for each module that was linked into it.
  std::vector<std::string> ptx_texts() const;

  // For each line of PTX that made code in this function, its source line and then the lines that inlined it.
  std::map<int, std::vector<ptx::source_line>> source_lines(std::string_view function) const;

 private:
  struct section {
    std::string_view name;
    Elf64_Shdr header;
  };

  std::string_view contents(const section& one) const;
  const section* find(std::string_view name) const;
  // The places in a section at which the function's address is filled in.
  std::vector<std::uint64_t> references(std::string_view section_name, std::string_view function) const;

  std::string_view bytes_;
  std::vector<section> sections_;
};

}  // namespace samebits::driver

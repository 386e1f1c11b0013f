#include "driver/cubin.hpp"

#include "driver/line_program.hpp"

namespace samebits::driver {

std::size_t cubin::length_at(const char* start) {
  Elf64_Ehdr file;
  std::memcpy(&file, start, sizeof file);
  std::size_t end = std::max(file.e_shoff + std::size_t{file.e_shnum} * file.e_shentsize,
                             file.e_phoff + std::size_t{file.e_phnum} * file.e_phentsize);
  for (std::size_t at = 0; at < file.e_shnum; ++at) {
    Elf64_Shdr header;
    std::memcpy(&header, start + file.e_shoff + at * sizeof header, sizeof header);
    if (header.sh_type == SHT_PROGBITS || header.sh_type == SHT_STRTAB)
      end = std::max(end, header.sh_offset + header.sh_size);
  }
  return end;
}

cubin::cubin(std::string_view bytes) : bytes_(bytes) {
  const auto file = byte_reader(bytes).read<Elf64_Ehdr>();
  byte_reader headers(bytes, file.e_shoff);
  for (int at = 0; at < file.e_shnum; ++at) sections_.push_back({{}, headers.read<Elf64_Shdr>()});
  if (file.e_shstrndx >= sections_.size()) throw malformed("its sections have no names");
  const std::string_view names = contents(sections_[file.e_shstrndx]);
  for (section& one : sections_) one.name = byte_reader(names, one.header.sh_name).read_string();
}

std::string_view cubin::contents(const section& one) const {
  return byte_reader(bytes_, one.header.sh_offset).take(one.header.sh_size);
}

const cubin::section* cubin::find(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &section::name);
  return found == sections_.end() ? nullptr : &*found;
}

std::vector<std::string> cubin::ptx_texts() const {
  std::vector<std::string> texts;
  for (const section& one : sections_) {
    if (!one.name.starts_with(".nv_debug_ptx_txt")) continue;
    std::string all(contents(one));
    std::ranges::replace(all, '\0', '\n');
    // A linker may join several modules in one section.
    for (std::size_t next; (next = all.find("\n.version", all.find(".version"))) != std::string::npos;
         all.erase(0, next + 1)) {
      texts.push_back(all.substr(0, next));
    }
    texts.push_back(std::move(all));
  }
  return texts;
}

std::vector<std::uint64_t> cubin::references(std::string_view section_name, std::string_view function) const {
  std::vector<std::uint64_t> places;
  const section* const symbols = find(".symtab");
  const section* const names = find(".strtab");
  for (const section& one : sections_) {
    const bool has_addends = one.header.sh_type == SHT_RELA;
    if (!symbols || !names || !(has_addends || one.header.sh_type == SHT_REL) ||
        !one.name.ends_with(section_name))
      continue;
    for (byte_reader entries(contents(one)); !entries.at_end(); entries.take(has_addends ? 8 : 0)) {
      const auto entry = entries.read<Elf64_Rel>();
      const auto symbol =
          byte_reader(contents(*symbols), ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym)).read<Elf64_Sym>();
      if (byte_reader(contents(*names), symbol.st_name).read_string() == function)
        places.push_back(entry.r_offset);
    }
  }
  return places;
}

// One table takes machine code to lines of PTX, and another takes it to lines of the source.
std::map<int, std::vector<ptx::source_line>> cubin::source_lines(std::string_view function) const {
  const auto rows_in = [&](std::string_view name) {
    const section* const table = find(name);
    return table == nullptr ? std::vector<line_row>()
                            : read_line_rows(contents(*table), references(name, function));
  };
  const std::vector<line_row> source_rows = rows_in(".debug_line");
  std::map<int, std::vector<ptx::source_line>> lines;
  for (const line_row& of_ptx : rows_in(".nv_debug_line_sass")) {
    if (lines.contains(of_ptx.line.number)) continue;
    std::vector<ptx::source_line>& chain = lines[of_ptx.line.number];
    auto row = static_cast<std::size_t>(
        std::ranges::upper_bound(source_rows, of_ptx.address, {}, &line_row::address) - source_rows.begin());
    for (; row != 0; row = source_rows[row - 1].caller < row ? source_rows[row - 1].caller : 0)
      chain.push_back(source_rows[row - 1].line);
  }
  return lines;
}

}  // namespace samebits::driver

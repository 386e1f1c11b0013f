#include "driver/line_program.hpp"

namespace samebits::driver {
namespace {

enum standard_opcode : std::uint8_t {
  extended = 0,
  copy = 1,
  advance_pc = 2,
  advance_line = 3,
  set_file = 4,
  const_add_pc = 8,
  fixed_advance_pc = 9
};
enum extended_opcode : std::uint8_t { end_sequence = 1, set_address = 2, inlined_call = 0x90 };

struct program_header {
  std::uint8_t instruction_bytes;
  std::int8_t line_base;
  std::uint8_t line_range;
  std::uint8_t opcode_base;
  std::string_view operand_counts;
  std::vector<std::string> files;
};

program_header read_header(byte_reader& bytes) {
  const auto version = bytes.read<std::uint16_t>();
  if (version > 4) throw malformed("its line table is too new");
  byte_reader fields(bytes.take(bytes.read<std::uint32_t>()));
  program_header header{fields.read<std::uint8_t>()};
  fields.take(version == 4 ? 2 : 1);
  header.line_base = fields.read<std::int8_t>();
  header.line_range = fields.read<std::uint8_t>();
  header.opcode_base = fields.read<std::uint8_t>();
  if (header.line_range == 0 || header.opcode_base == 0) throw malformed("its line table has no range");
  header.operand_counts = fields.take(header.opcode_base - 1);
  std::vector<std::string_view> folders;
  for (std::string_view folder; !(folder = fields.read_string()).empty();) folders.push_back(folder);
  for (std::string_view name; !(name = fields.read_string()).empty();) {
    const std::uint64_t folder = fields.read_varying() - 1;
    header.files.push_back(
        (folder < folders.size() && !name.starts_with('/') ? std::string(folders[folder]) + '/' : "") +
        std::string(name));
    fields.read_varying();
    fields.read_varying();
  }
  return header;
}

struct machine {
  std::uint64_t address = 0;
  std::uint64_t file = 1;
  std::uint64_t line = 1;
  std::uint64_t caller = 0;
  bool is_wanted = false;
};

}  // namespace

std::vector<line_row> read_line_rows(std::string_view section, std::span<const std::uint64_t> places) {
  std::vector<line_row> rows;
  for (byte_reader units(section); !units.at_end();) {
    const std::string_view unit = units.take(units.read<std::uint32_t>());
    byte_reader bytes(unit);
    const program_header header = read_header(bytes);
    machine now;
    const auto add_row = [&] {
      if (!now.is_wanted) return;
      const std::string file = now.file - 1 < header.files.size() ? header.files[now.file - 1] : "";
      rows.push_back({now.address, {file, static_cast<int>(now.line)}, now.caller});
    };
    while (!bytes.at_end()) {
      const auto opcode = bytes.read<std::uint8_t>();
      if (opcode >= header.opcode_base) {
        now.address += (opcode - header.opcode_base) / header.line_range * header.instruction_bytes;
        now.line += header.line_base + (opcode - header.opcode_base) % header.line_range;
        add_row();
      } else if (opcode == extended) {
        const std::string_view whole = bytes.take(bytes.read_varying());
        byte_reader operands(whole);
        const auto kind = operands.read<std::uint8_t>();
        if (kind == end_sequence && now.is_wanted) return rows;
        if (kind == end_sequence) now = {};
        if (kind == set_address)
          now.is_wanted = std::ranges::find(places, whole.data() + 1 - section.data()) != places.end();
        if (kind == inlined_call) now.caller = operands.read_varying();
      } else if (opcode == copy) {
        add_row();
      } else if (opcode == advance_pc) {
        now.address += bytes.read_varying() * header.instruction_bytes;
      } else if (opcode == advance_line) {
        now.line += bytes.read_varying(true);
      } else if (opcode == set_file) {
        now.file = bytes.read_varying();
      } else if (opcode == const_add_pc) {
        now.address += (255 - header.opcode_base) / header.line_range * header.instruction_bytes;
      } else if (opcode == fixed_advance_pc) {
        now.address += bytes.read<std::uint16_t>();
      } else {
        for (int left = header.operand_counts[opcode - 1]; left > 0; --left) bytes.read_varying();
      }
    }
  }
  return rows;
}

}  // namespace samebits::driver

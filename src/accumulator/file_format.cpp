#include "accumulator/file_format.hpp"

#include <bit>
#include <cstring>

#include "accumulator/checksum.hpp"
#include "accumulator/possible_totals.hpp"

namespace samebits::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "tables are saved as they lie in memory");
// Files hold these numbers.
static_assert(static_cast<int>(reduction::max) == 4 && static_cast<int>(reduction::std) == 11 &&
              static_cast<int>(dtype::float64) == 12);

// The first byte is no text's, and the last two show a transfer that rewrote line ends.
constexpr std::array<unsigned char, 8> signature{0x89, 'S', 'B', 'I', 'T', 'S', '\r', '\n'};
constexpr uint32_t format_version = 3;
constexpr std::size_t length_offset = preamble_bytes - sizeof(uint64_t);
constexpr std::size_t checksum_bytes = sizeof(uint32_t);

enum class file_kind : std::uint8_t { accumulator, histogram, weighted_histogram, weighted_accumulator };

class writer {
 public:
  std::byte* extend(std::size_t count) {
    bytes.resize(bytes.size() + count);
    return bytes.data() + bytes.size() - count;
  }

  template <class T>
  void put(const T& value) {
    std::memcpy(extend(sizeof(T)), &value, sizeof(T));
  }

  std::vector<std::byte> bytes;
};

class reader {
 public:
  explicit reader(std::span<const std::byte> bytes) : rest_(bytes) {}

  const std::byte* take(uint64_t count, uint64_t size) {
    if (count > rest_.size() / size) throw value_error("its header claims more than it holds");
    const std::byte* const taken = rest_.data();
    rest_ = rest_.subspan(count * size);
    return taken;
  }

  template <class T>
  T get() {
    T value;
    std::memcpy(&value, take(1, sizeof(T)), sizeof(T));
    return value;
  }

  bool at_end() const { return rest_.empty(); }

 private:
  std::span<const std::byte> rest_;
};

void require(bool holds, const char* otherwise) {
  if (!holds) throw value_error(otherwise);
}

void write_description(writer& out, const accumulator_description& description, bool weighted) {
  if (description.is_histogram()) {
    out.put(weighted ? file_kind::weighted_histogram : file_kind::histogram);
  } else {
    out.put(description.weights ? file_kind::weighted_accumulator : file_kind::accumulator);
  }
  out.put(description.reduce);
  out.put(description.type);
  out.put(static_cast<std::uint8_t>(description.shape.size()));
  for (const int64_t extent : description.shape) out.put(extent);
  if (description.weights) out.put(*description.weights);
  if (is_spread(description.spec().finish)) out.put(description.ddof);
  for (const std::vector<double>& edges : description.edges) {
    for (const double edge : edges) out.put(edge);
  }
}

accumulator_description read_description(reader& in, file_kind kind) {
  const auto reduce = in.get<reduction>();
  const auto type = in.get<dtype>();
  extents shape;
  for (int rank = in.get<std::uint8_t>(); rank > 0; --rank) shape.push_back(in.get<int64_t>());
  if (kind == file_kind::weighted_accumulator)
    return describe_accumulator(shape, type, reduce, 0, in.get<dtype>());
  accumulator_description plain = describe_accumulator(shape, type, reduce, 0);
  if (is_spread(plain.spec().finish)) plain = describe_accumulator(shape, type, reduce, in.get<int64_t>());
  if (kind == file_kind::accumulator) return plain;

  require(reduce == reduction::count && type == dtype::int64, "a histogram names an operation or a type");
  std::vector<std::vector<double>> edges;
  for (const int64_t bins : shape) {
    reader along({in.take(bins + 1, sizeof(double)), (bins + 1) * sizeof(double)});
    for (edges.emplace_back(); !along.at_end();) {
      edges.back().push_back(along.get<double>());
      require(bit_cast<uint64_t>(edges.back().back()) != top_bit<uint64_t>, "an edge is -0");
    }
  }
  return describe_edges(std::move(edges));
}

void check_words(const bin_table& table, const accumulator_description& description) {
  const fold_code code = description.total().code;
  for (const uint64_t word : std::span(table.words, table.bins)) {
    require(word == 0 || (word <= code.mask && code.encode(code.decode(word)) == word),
            "a bin holds no value of its type");
  }
}

void check_sums(const growing_table& sums) {
  const bin_table& table = sums.table();
  for (int64_t bin = 0; bin < table.bins; ++bin) {
    const uint32_t flags = table.flags[bin];
    const bool took_nothing = table.counts != nullptr && table.counts[bin] == 0;
    if (flags == 0 && !took_nothing) continue;
    require(flags == 0 || (sums.kind().is_float_sum() && !took_nothing && flags <= saw_minus_infinity &&
                           flags == settled_flags(flags)),
            "a bin has flags that it cannot have");
    for (int limb = table.window.first; limb < table.window.end(); ++limb)
      require(table.span(bin)[limb] == 0, "an empty, NaN or infinite bin has a total");
  }
  const limb_window used = window_in_use(sums.survey());
  require(used.first == table.window.first && used.count == table.window.count,
          "its window is not the narrowest");
}

growing_table read_table(reader& in, const context& host, const accumulator_description& description,
                         table_kind kind) {
  const auto first = in.get<uint32_t>();
  const auto count = in.get<uint32_t>();
  const uint64_t limit = kind.is_sum() ? scale_of(kind).limb_limit() : 0;
  require(uint64_t{first} + count <= limit && (count != 0) == kind.is_sum(), "its window is out of range");
  const limb_window window{static_cast<int>(first), static_cast<int>(count)};
  const std::byte* const planes = in.take(description.slots(), kind.layout(window).bytes_per_bin());

  growing_table table(host, kind, description.slots(), window);
  table.copy_from_host(planes);
  if (kind.is_fold()) check_words(table.table(), description);
  if (kind.is_sum()) check_sums(table);
  return table;
}

// Each version has only added to the one before, so one reader serves them all.
accumulator_contents read_contents(reader in) {
  const auto kind = in.get<file_kind>();
  require(kind <= file_kind::weighted_accumulator, "its kind is unknown");
  accumulator_description description = read_description(in, kind);
  const context host = context::cpu();
  std::vector<growing_table> tables;
  for (const table_kind each : description.table_kinds(kind == file_kind::weighted_histogram))
    tables.push_back(read_table(in, host, description, each));
  require(in.at_end(), "it holds more than its header claims");
  require_possible_totals(description, tables);
  return {host, std::move(description), std::move(tables)};
}

}  // namespace

void check_preamble(std::span<const std::byte> start, uint64_t size, const std::string& name) {
  if (start.empty()) throw value_error(name + " is empty");
  if (std::memcmp(start.data(), signature.data(), std::min(start.size(), signature.size())) != 0)
    throw value_error(name + " is not a saved samebits accumulator");
  if (start.size() < preamble_bytes) throw value_error(name + " is cut short, within its header");

  reader in(start.subspan(signature.size()));
  const auto version = in.get<uint32_t>();
  const auto length = in.get<uint64_t>();
  if (version > format_version) {
    throw value_error(name + " has format version " + std::to_string(version) + ", newer than version " +
                      std::to_string(format_version) + " that this release reads; upgrade samebits");
  }
  if (length != size) {
    throw value_error(name + (length > size ? " is cut short" : " is damaged") + ": its header claims " +
                      std::to_string(length) + " bytes, but it holds " + std::to_string(size));
  }
  if (version == 0 || length < preamble_bytes + checksum_bytes)
    throw value_error(name + " is damaged: its version or its length is impossible");
}

std::vector<std::byte> encode(const accumulator_contents& contents) {
  contents.where.wait();
  writer out;
  out.put(signature);
  out.put(format_version);
  out.put(uint64_t{0});
  write_description(out, contents.description, contents.weighted());
  for (const growing_table& table : contents.tables) {
    const growing_table narrow = table.canonical();
    out.put(static_cast<uint32_t>(narrow.table().window.first));
    out.put(static_cast<uint32_t>(narrow.table().window.count));
    out.bytes.reserve(out.bytes.size() + narrow.bytes() + checksum_bytes);
    narrow.copy_to_host(out.extend(narrow.bytes()));
  }
  const uint64_t length = out.bytes.size() + checksum_bytes;
  std::memcpy(&out.bytes[length_offset], &length, sizeof(length));
  out.put(crc32(out.bytes));
  return std::move(out.bytes);
}

accumulator_contents decode(std::span<const std::byte> bytes, const std::string& name) {
  check_preamble(bytes, bytes.size(), name);
  const auto damaged = [&](std::string_view how) {
    return value_error(name + " is damaged: " + std::string(how));
  };
  const std::span covered = bytes.first(bytes.size() - checksum_bytes);
  if (crc32(covered) != reader(bytes.last(checksum_bytes)).get<uint32_t>())
    throw damaged("its checksum does not match");
  try {
    return read_contents(reader(covered.subspan(preamble_bytes)));
  } catch (const std::invalid_argument& error) {
    throw damaged(error.what());
  } catch (const overflow_error& error) {
    throw damaged(error.what());
  }
}

uint32_t digest_of(const accumulator_description& description) {
  writer out;
  write_description(out, description, false);
  return crc32(out.bytes);
}

}  // namespace samebits::detail

#include "cpu/value_reader.hpp"

#include <cstring>

namespace samebits::detail::cpu {
namespace {

// Calls combine(word, number, inverted position) for each word of the box, and keeps what it returns.
template <class Combine>
void join_positions(const element_box& box, uint64_t* words, const Combine& combine) {
  if (!box.shape.is_line() || box.slices != nullptr) {
    box.for_each([&](int at, const element_place& place) {
      words[at] = combine(words[at], at, ~static_cast<uint64_t>(place.along));
    });
    return;
  }
  const auto first = static_cast<uint64_t>(box.corner.along);
  for (int at = 0, count = box.count(); at < count; ++at) words[at] = combine(words[at], at, ~(first + at));
}

}  // namespace

dtype widened_type(const job& work) {
  if (work.bins_of == family::float32_sum) return dtype::float32;
  if (work.bins_of == family::float64_sum) return dtype::float64;
  return work.bins_of == family::integer_sum && !work.values.is_unsigned() ? dtype::int64 : dtype::uint64;
}

int value_reader::list_skipped(const void* raw, int count, batch_buffer<std::uint16_t>& skipped) const {
  const dtype type = work_.values.source.type;
  if (!work_.values.skip_nan || !simd().has_nan(raw, type, count)) return 0;
  const float_format format = format_of(type);
  return with_word_of_size(size_of(type), [&]<class Word>(Word) {
    int listed = 0;
    for (int at = 0; at < count; ++at) {
      skipped[listed] = static_cast<std::uint16_t>(at);
      listed +=
          format.is_nan(load_word<Word>(static_cast<const std::byte*>(raw) + at * sizeof(Word))) ? 1 : 0;
    }
    return listed;
  });
}

const void* value_reader::take_pair_sums(const void* raw, const element_box& box) {
  const job_values& values = work_.values;
  const dtype type = values.source.type;
  if (type >= dtype::float32) {
    lookahead unused;
    void* const sums = values.pair_sums != nullptr
                           ? static_cast<std::byte*>(values.pair_sums) + box.corner.along * size_of(type)
                           : taken_.data();
    simd().add_pairs(raw, fetch(values.addend, box, taken_, unused), type, box.count(), sums);
    return sums;
  }
  box.for_each([&](int64_t at, const element_place& place) {
    const uint64_t bits = load_bits(static_cast<const std::byte*>(raw) + at * size_of(type), type);
    const uint64_t sum = pair_sum_bits(work_, bits, place);
    if (is_float(type)) {
      taken<float>()[at] = widen_float(sum, type);
    } else {
      taken<uint64_t>()[at] = sum;
    }
  });
  return taken_.data();
}

const void* value_reader::take_limb_bits(const void* raw, int count) {
  const dtype type = work_.values.source.type;
  batch_buffer<float> singles;
  if (size_of(type) == 2) simd().widen_to_float(raw, type, count, singles.data());
  simd().limb_bits_of(size_of(type) == 2 ? singles.data() : raw, larger(type, dtype::float32), count,
                      taken<uint64_t>());
  return taken_.data();
}

const void* value_reader::take(const void* raw, const element_box& box, int64_t first_bin,
                               const uint32_t* cells, uint32_t cell_limit) {
  const job_values& values = work_.values;
  const dtype type = values.source.type;
  const int count = box.count();
  if (values.take == transform::add) return take_pair_sums(raw, box);
  if (values.take == transform::limb_mask) return take_limb_bits(raw, count);
  if (values.take == transform::square) {
    double* const roots = taken<double>();
    simd().widen_to_double(raw, type, count, roots);
    for (int at = 0; at < count; ++at) roots[at] *= roots[at];
  } else if (work_.bins_of >= family::fold32) {
    simd().encode_words(raw, type, count, values.code, taken<uint64_t>());
  } else if (size_of(type) == widened_bytes(work_.bins_of)) {
    return raw;
  } else if (is_float(type)) {
    simd().widen_to_float(raw, type, count, taken<float>());
  } else {
    simd().widen_to_int64(raw, type, count, taken<int64_t>());
  }

  if (values.take == transform::value_and_position) {
    join_positions(box, taken<uint64_t>(), [](uint64_t word, int /*at*/, uint64_t position) {
      return word << 32 | static_cast<uint32_t>(position);
    });
  } else if (values.take == transform::position_of_winner) {
    const uint64_t* const winners = values.winners + first_bin;
    join_positions(box, taken<uint64_t>(), [=](uint64_t word, int at, uint64_t position) {
      const uint32_t cell = cells != nullptr ? cells[at] : 0;
      return cell < cell_limit && word == winners[cell] ? position : 0;
    });
  }
  return taken_.data();
}

const void* value_reader::zeroed(const void* taken, int count, const batch_buffer<std::uint16_t>& listed,
                                 int listed_count) {
  const int64_t bytes = widened_bytes(work_.bins_of);
  if (taken != taken_.data()) std::memcpy(taken_.data(), taken, count * bytes);
  for (int at = 0; at < listed_count; ++at)
    store_bits(taken_.data() + listed[at] * bytes, widened_type(work_), 0);
  return taken_.data();
}

}  // namespace samebits::detail::cpu

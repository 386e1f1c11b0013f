#include "cpu/loaders/value_reader.hpp"

#include <cmath>
#include <cstring>

#include "core/terms/take.hpp"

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
  if (work.total.kind == total_kind::float32_sum) return dtype::float32;
  if (work.total.kind == total_kind::float64_sum) return dtype::float64;
  return work.total.kind == total_kind::integer_sum && !work.has_unsigned_terms() ? dtype::int64
                                                                                  : dtype::uint64;
}

dtype real_type(const job& work) {
  return fits_float32(work.terms.values.type) && fits_float32(work.factors().type) ? dtype::float32
                                                                                   : dtype::float64;
}

const void* as_reals(const void* from, dtype type, dtype real, int count, void* copy) {
  if (type == real) return from;
  if (real == dtype::float32) {
    simd().widen_to_float(from, type, count, static_cast<float*>(copy));
    return copy;
  }
  auto* const doubles = static_cast<double*>(copy);
  simd().widen_to_double(from, type, count, doubles);
  if (size_of(type) == 8) {
    for (int at = 0; at < count; ++at) doubles[at] = std::abs(doubles[at]) < 0x1p53 ? doubles[at] : NAN;
  }
  return copy;
}

int value_reader::list_skipped(const void* raw, int count, batch_buffer<std::uint16_t>& skipped) const {
  const dtype type = work_.terms.values.type;
  if (!work_.terms.skip_nan || !simd().has_nan(raw, type, count)) return 0;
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
  const pair_operand& pair = work_.terms.pair;
  const dtype type = work_.terms.values.type;
  if (type >= dtype::float32) {
    void* const sums = pair.sums != nullptr
                           ? static_cast<std::byte*>(pair.sums) + box.corner.along * size_of(type)
                           : taken_.data();
    simd().add_pairs(raw, fetch(pair.addend, box, taken_), type, box.count(), sums);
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
  const dtype real = real_type(work_);
  batch_buffer<float> singles;
  simd().limb_bits_of(as_reals(raw, work_.terms.values.type, real, count, singles.data()), real, count,
                      taken<uint64_t>());
  return taken_.data();
}

const void* value_reader::take(const void* raw, const element_box& box, int64_t first_bin,
                               const uint32_t* entries, uint32_t entry_limit) {
  const job_total& total = work_.total;
  const dtype type = work_.terms.values.type;
  const int count = box.count();
  if (work_.multiplies()) return raw;
  if (total.term == term_kind::pair_sum) return take_pair_sums(raw, box);
  if (total.term == term_kind::limb_bit) return take_limb_bits(raw, count);
  if (total.term == term_kind::rounded_square) {
    double* const roots = taken<double>();
    simd().widen_to_double(raw, type, count, roots);
    for (int at = 0; at < count; ++at) roots[at] *= roots[at];
  } else if (folds(total.kind)) {
    simd().encode_words(raw, type, count, total.code, taken<uint64_t>());
  } else if (size_of(type) == value_bytes(work_)) {
    return raw;
  } else if (is_float(type)) {
    simd().widen_to_float(raw, type, count, taken<float>());
  } else {
    simd().widen_to_int64(raw, type, count, taken<int64_t>());
  }

  if (total.term == term_kind::value_and_position) {
    join_positions(box, taken<uint64_t>(), [](uint64_t word, int /*at*/, uint64_t position) {
      return word << 32 | static_cast<uint32_t>(position);
    });
  } else if (total.term == term_kind::position_of_winner) {
    const uint64_t* const winners = work_.terms.winners + first_bin;
    join_positions(box, taken<uint64_t>(), [=](uint64_t word, int at, uint64_t position) {
      const uint32_t entry = entries != nullptr ? entries[at] : 0;
      return entry < entry_limit && word == winners[entry] ? position : 0;
    });
  }
  return taken_.data();
}

const void* value_reader::zeroed(const void* taken, int count, const batch_buffer<std::uint16_t>& listed,
                                 int listed_count) {
  const int64_t bytes = value_bytes(work_);
  if (taken != taken_.data()) std::memcpy(taken_.data(), taken, count * bytes);
  for (int at = 0; at < listed_count; ++at)
    store_bits(taken_.data() + listed[at] * bytes, widened_type(work_), 0);
  return taken_.data();
}

}  // namespace samebits::detail::cpu

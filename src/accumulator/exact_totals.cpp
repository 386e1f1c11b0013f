#include "accumulator/exact_totals.hpp"

#include "accumulator/possible_totals.hpp"
#include "api/checks.hpp"
#include "api/run_job.hpp"

namespace samebits {
namespace {

using namespace detail;

// Twice the places of the widest decimals in use, with some to spare. 10^this must fit a long_sum.
constexpr int most_places = 160;

// Where each bin of the result lies in the tables.
std::vector<int64_t> slots_of(const accumulator_description& description, bool cropped) {
  const int64_t outside = description.is_histogram() ? outside_slots : 0;
  std::vector<int64_t> slots{0};
  for (const int64_t extent : description.shape) {
    std::vector<int64_t> finer;
    for (const int64_t slot : slots) {
      for (int64_t along = 0; along < extent + (cropped ? 0 : outside); ++along)
        finer.push_back(slot * (extent + outside) + along);
    }
    slots = std::move(finer);
  }
  return slots;
}

exact_array exact_array_of(const growing_table& sums, const std::vector<int64_t>& slots) {
  const bin_table& table = sums.table();
  // Signed limbs reach a little further down than as many words of two's complement.
  exact_array array{.width = table.window.count + 1,
                    .exponent = scale_of(sums.kind()).unit_exponent + limb_bits * table.window.first};
  array.words.reserve(slots.size() * array.width);
  for (const int64_t slot : slots) {
    int64_t carry = 0;
    for (int limb = table.window.first; limb <= table.window.end(); ++limb, carry >>= limb_bits) {
      if (table.window.holds(limb)) carry += table.span(slot)[limb];
      array.words.push_back(static_cast<uint32_t>(carry));
    }
    const uint32_t flags = table.flags[slot];
    array.specials.push_back(flags != 0 ? bit_cast<double>(special_result(flags, float64_format())) : 0);
  }
  return array;
}

// Reads the bins of an exact_array as limbs, one at a time.
class limb_reader {
 public:
  limb_reader(const std::optional<exact_array>& given, const std::string& name, int64_t bins,
              int least_exponent)
      : array_(checked(given, name, bins, least_exponent)), limbs_(array_.width + 1) {}

  int exponent() const { return array_.exponent; }
  int places() const { return array_.places; }
  uint32_t flags(int64_t bin) const {
    return take_apart(bit_cast<uint64_t>(array_.specials[bin]), float64_format()).special;
  }

  // Valid until the next call. Throws overflow_error if the number may reach 2^top.
  const_limb_span span(int64_t bin, int top) {
    const uint32_t* const words = &array_.words[bin * array_.width];
    int64_t carry = 0;
    for (int at = 0; at < array_.width; ++at) {
      carry += at + 1 < array_.width ? int64_t{words[at]} : int64_t{static_cast<int32_t>(words[at])};
      limbs_[at] = static_cast<int32_t>(carry);
      carry = (carry - limbs_[at]) >> limb_bits;
    }
    limbs_.back() = static_cast<int32_t>(carry);
    const const_limb_span found{limbs_.data(), 1, {0, array_.width + 1}};
    if (const leading_bits number = leading_bits_of(found, exponent());
        number.magnitude != 0 && top_exponent(number) > top) {
      throw overflow_error("the totals of bin " + std::to_string(bin) + " are too large to be rounded");
    }
    return found;
  }

 private:
  static const exact_array& checked(const std::optional<exact_array>& array, const std::string& name,
                                    int64_t bins, int least_exponent) {
    if (!array) throw value_error("this result needs the " + name + ", which the totals lack");
    if (array->width < 1 || array->width > 1 << 20 || std::ssize(array->specials) != bins ||
        std::ssize(array->words) != bins * array->width)
      throw value_error("the " + name + " must hold " + std::to_string(bins) +
                        " numbers, as the result does");
    if (array->exponent < least_exponent || array->exponent > 1 << 20 || array->places < 0 ||
        array->places > most_places) {
      throw value_error("the " + name + " must have an exponent of at least " +
                        std::to_string(least_exponent) + ", and 0 to " + std::to_string(most_places) +
                        " places");
    }
    return *array;
  }

  const exact_array& array_;
  std::vector<int32_t> limbs_;
};

constexpr int least_factor_exponent = float64_format().unit_exponent();
constexpr int least_product_exponent = 2 * least_factor_exponent;
// A long_sum and a long_product hold numbers up to 2^these, and still have a limb for carries.
constexpr int factor_top = 1130;
constexpr int product_top = 2236;

const std::vector<int64_t>& checked_counts(const exact_totals& totals, int64_t bins) {
  if (!totals.counts) throw value_error("this result needs the counts, which the totals lack");
  if (std::ssize(*totals.counts) != bins ||
      std::ranges::any_of(*totals.counts, [](int64_t n) { return n < 0; }))
    throw value_error("the counts must be " + std::to_string(bins) + " numbers, of which none is negative");
  return *totals.counts;
}

void finish_bin(const limb_totals& totals, const job_finish& finish, int64_t bin, int places) {
  exact_bin exact;
  exact.take(totals);
  exact.finish(finish, bin, places);
}

void round_spreads(const exact_totals& totals, const job_finish& finish, int64_t bins) {
  const std::vector<int64_t>& counts = checked_counts(totals, bins);
  limb_reader sums(totals.sums, "sums", bins, least_factor_exponent);
  limb_reader squares(totals.squares, "squares", bins, least_product_exponent);
  if (squares.places() != 2 * sums.places())
    throw value_error("the squares must have twice as many places as the sums");
  for (int64_t bin = 0; bin < bins; ++bin) {
    const limb_totals found{static_cast<uint64_t>(counts[bin]),
                            sums.span(bin, product_top / 2),
                            squares.span(bin, product_top - bit_width(counts[bin])),
                            sums.exponent(),
                            squares.exponent(),
                            sums.flags(bin),
                            squares.flags(bin)};
    require_possible_spread(found);
    finish_bin(found, finish, bin, squares.places());
  }
}

void round_weighted_means(const exact_totals& totals, const job_finish& finish, int64_t bins) {
  limb_reader sums(totals.sums, "sums", bins, least_product_exponent);
  limb_reader weights(totals.weights, "weights", bins, least_factor_exponent);
  const int places = sums.places() - weights.places();
  if (places < 0) throw value_error("the sums must have at least as many places as the weights");
  // Ten is less than 2^(10/3).
  const int top = factor_top - divide_up(10 * places, 3);
  for (int64_t bin = 0; bin < bins; ++bin) {
    finish_bin({1, weights.span(bin, top), sums.span(bin, product_top), weights.exponent(), sums.exponent(),
                weights.flags(bin), sums.flags(bin)},
               finish, bin, places);
  }
}

// Both are weighted means, whose weights total the count or else 1.
void round_sums_or_means(const exact_totals& totals, job_finish finish, int64_t bins) {
  const std::vector<int64_t>* const counts = finish.divides() ? &checked_counts(totals, bins) : nullptr;
  limb_reader sums(totals.sums, "sums", bins, least_product_exponent);
  if (counts != nullptr || sums.places() != 0) finish.kind = finish_kind::divide_by_weights;
  for (int64_t bin = 0; bin < bins; ++bin) {
    std::array<int32_t, 3> limbs{};
    const limb_span divisor{limbs.data(), 1, {0, 3}};
    deposit(make_term(counts != nullptr ? (*counts)[bin] : int64_t{1}, 0), divisor);
    finish_bin({1, divisor, sums.span(bin, product_top), 0, sums.exponent(), 0, sums.flags(bin)}, finish, bin,
               sums.places());
  }
}

}  // namespace

exact_totals detail::exact_totals_of(const accumulator_contents& contents, bool cropped) {
  const accumulator_description& description = contents.description;
  if (contents.tables.front().kind().is_fold()) {
    throw value_error("a " + std::string(name_of(description.reduce)) +
                      " keeps no totals, and its result is not rounded; use result()");
  }
  const std::vector<growing_table> tables = contents.copy_to(context::cpu()).tables;
  const std::vector<int64_t> slots = slots_of(description, cropped);
  exact_totals totals;
  if (const uint64_t* const counts = tables.front().table().counts) {
    totals.counts.emplace();
    for (const int64_t slot : slots) totals.counts->push_back(static_cast<int64_t>(counts[slot]));
  }
  if (tables.front().kind().is_sum())
    (description.weights ? totals.weights : totals.sums) = exact_array_of(tables.front(), slots);
  if (tables.size() > 1)
    (description.weights ? totals.sums : totals.squares) = exact_array_of(tables.back(), slots);
  return totals;
}

void round_totals(const exact_totals& totals, reduction reduce, const mutable_array_view& out,
                  std::int64_t ddof) {
  const reduction_spec& spec = spec_for(reduce, reduce == reduction::mean && totals.weights, ddof);
  if (!spec.keeps(total_of::sum) && !spec.keeps(total_of::weights))
    throw value_error("totals give a sum, mean, var or std, not \"" + std::string(spec.name) + "\"");
  const context host = context::cpu();
  call running(host, out);
  job_finish finish = finish_for(spec, dtype::float64, out.type(), {.ddof = ddof});
  // A bin far down the array may be refused, which must leave `out` as it was.
  running.deliver(true, false, [&](std::byte* results) {
    finish.out.data = results;
    if (is_spread(finish.kind)) return round_spreads(totals, finish, out.size());
    if (spec.keeps(total_of::weights)) return round_weighted_means(totals, finish, out.size());
    round_sums_or_means(totals, finish, out.size());
  });
  running.end();
}

}  // namespace samebits

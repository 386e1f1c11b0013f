#include "support/bin_oracle.hpp"

#include <cmath>
#include <numeric>
#include <span>

#include "support/product_oracle.hpp"

namespace samebits::test {
namespace {

using bin_elements = std::span<const binned_element>;
using result = std::optional<element_bits>;

// Whether `challenger` replaces `best` as the least, or the greatest, value so far.
bool beats(long double challenger, long double best, bool least) {
  if (std::isnan(best) || std::isnan(challenger)) return !std::isnan(best);
  if (challenger == best) return std::signbit(challenger) == least && std::signbit(best) != least;
  return (challenger < best) == least;
}

class bin_reducer {
 public:
  bin_reducer(dtype values, dtype out, const bin_rule& rule) : values_(values), out_(out), rule_(rule) {}

  result operator()(bin_elements elements, element_bits old) {
    if (elements.empty() && rule_.accumulate) return old;
    if (elements.empty()) return empty_;
    const bool takes_old = rule_.accumulate && !(rule_.skip_nan && std::isnan(value_of(old, out_)));
    const result joined = takes_old ? result{old} : std::nullopt;
    if (rule_.weights || rule_.reduce >= reduction::var) return multiply(elements, joined);
    if (rule_.reduce <= reduction::count) return add(elements, joined);
    if (rule_.reduce <= reduction::argmax) return choose(elements, joined);
    return combine_bits(elements, joined);
  }

 private:
  long double empty_value() const {
    switch (rule_.reduce) {
      case reduction::mean:
      case reduction::var:
      case reduction::std:
        return NAN;
      case reduction::min:
        return highest_of(out_);
      case reduction::max:
        return lowest_of(out_);
      case reduction::argmin:
      case reduction::argmax:
        return -1;
      case reduction::bit_and:
        return value_of(facts_of(out_).all_ones(), out_);
      default:
        return 0;
    }
  }

  result add(bin_elements elements, result old) {
    total_.clear();
    if (old) total_.add(*old, out_);
    if (rule_.reduce == reduction::count) {
      total_.add(elements.size(), dtype::uint64);
    } else {
      for (const binned_element& element : elements) total_.add(element.bits, values_);
    }
    return total_.rounded(out_, rule_.reduce == reduction::mean ? elements.size() + (old ? 1 : 0) : 1);
  }

  result multiply(bin_elements elements, result old) {
    products_.clear();
    if (old) products_.add(value_of(*old, out_), 1);
    for (const binned_element& element : elements) {
      const long double value = value_of(element.bits, values_);
      products_.add(value, rule_.weights ? value_of(element.weight, *rule_.weights) : value);
    }
    if (rule_.reduce == reduction::sum) return products_.sum(out_);
    if (rule_.reduce == reduction::mean) return products_.mean(out_);
    if (rule_.reduce == reduction::norm) return products_.norm(out_);
    return products_.spread(out_, rule_.ddof, rule_.reduce == reduction::std);
  }

  result choose(bin_elements elements, result old) const {
    const bool least = rule_.reduce == reduction::min || rule_.reduce == reduction::argmin;
    long double best = value_of(elements[0].bits, values_);
    int64_t position = elements[0].position;
    for (const binned_element& element : elements) {
      const long double value = value_of(element.bits, values_);
      if (!beats(value, best, least)) continue;
      best = value;
      position = element.position;
    }
    if (rule_.reduce >= reduction::argmin) return bits_of(position, out_);
    const result own = bits_of(best, out_);
    return own && old && beats(value_of(*old, out_), best, least) ? bits_of(value_of(*old, out_), out_) : own;
  }

  element_bits combined(element_bits a, element_bits b, dtype type) const {
    if (type == dtype::boolean) b = b != 0 ? 1 : 0;
    return rule_.reduce == reduction::bit_and ? a & b : rule_.reduce == reduction::bit_or ? a | b : a ^ b;
  }

  result combine_bits(bin_elements elements, result old) const {
    element_bits bits = rule_.reduce == reduction::bit_and ? ~element_bits{0} : 0;
    for (const binned_element& element : elements) bits = combined(bits, element.bits, values_);
    const result own = bits_of(value_of(bits, values_), out_);
    return own && old ? combined(*own, *old, out_) : own;
  }

  dtype values_;
  dtype out_;
  bin_rule rule_;
  result empty_ = bits_of(rule_.fill ? *rule_.fill : empty_value(), out_);
  exact_total total_;
  exact_products products_;
};

}  // namespace

outcome reduce_by_oracle(const std::vector<binned_element>& elements, dtype type, const bin_rule& rule,
                         const host_array& out) {
  const auto is_kept = [&](const binned_element& element) {
    return !rule.skip_nan || !std::isnan(value_of(element.bits, type));
  };
  std::vector<int64_t> starts(out.size() + 1);
  for (const binned_element& element : elements) starts[element.bin + 1] += is_kept(element) ? 1 : 0;
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<binned_element> sorted(starts.back());
  std::vector<int64_t> next = starts;
  for (const binned_element& element : elements) {
    if (is_kept(element)) sorted[next[element.bin]++] = element;
  }

  bin_reducer reducer(type, out.type, rule);
  std::vector<element_bits> results = out.elements();
  for (int64_t bin = 0; bin < std::ssize(results); ++bin) {
    const result bits = reducer({sorted.data() + starts[bin], sorted.data() + starts[bin + 1]}, results[bin]);
    if (!bits) return {"overflow_error: the result of bin " + std::to_string(bin) + " does not fit", {out}};
    results[bin] = *bits;
  }
  outcome expected{"", {out}};
  expected.arrays[0].assign(results);
  return expected;
}

}  // namespace samebits::test

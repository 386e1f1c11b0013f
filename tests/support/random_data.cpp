#include "support/random_data.hpp"

#include <algorithm>
#include <numeric>

namespace samebits::test {
namespace {

template <class T, class Make>
sample<T> generate(std::string_view kind, int64_t count, Make make) {
  sample<T> made{kind, std::vector<T>(count)};
  for (int64_t at = 0; at < count; ++at) made.items[at] = static_cast<T>(make(at));
  return made;
}

// Most values meet their negation somewhere, so the total is far smaller than the terms.
template <class Negate>
sample<element_bits> cancelling(dice& roll, sample<element_bits> values, Negate negate) {
  std::vector<element_bits>& items = values.items;
  const auto survivors = static_cast<std::size_t>(roll.below(3));
  for (std::size_t at = survivors; at + 1 < items.size(); at += 2) items[at + 1] = negate(items[at]);
  if (roll.chance(0.5)) roll.shuffle(items);
  return {"cancelling", std::move(items)};
}

class float_maker {
 public:
  float_maker(dice& roll, const type_facts& facts) : roll_(roll), facts_(facts) {}

  int64_t top_exponent() const { return int64_t{2} * facts_.bias(); }

  element_bits with(int64_t exponent, element_bits fraction) const {
    const auto field = static_cast<element_bits>(std::clamp<int64_t>(exponent, 0, top_exponent()));
    return field << facts_.fraction_bits | fraction % (element_bits{1} << facts_.fraction_bits);
  }
  element_bits any_sign() { return roll_.word() & facts_.top_bit(); }
  element_bits between(int64_t low, int64_t high) {
    const element_bits sign = any_sign();
    const int64_t exponent = roll_.between(low, high);
    return sign | with(exponent, roll_.word());
  }
  // Each lower exponent is half as likely, as in uniform or normal data.
  element_bits below(int64_t exponent) {
    exponent -= __builtin_ctzll(roll_.word() | element_bits{1} << 40);
    return between(exponent, exponent);
  }
  element_bits special() {
    const element_bits infinity = facts_.infinity();
    const element_bits sign = any_sign();
    return sign |
           roll_.one_of<element_bits>({0, 1, infinity, infinity - 1, infinity + 1, facts_.top_bit() - 1});
  }

 private:
  dice& roll_;
  type_facts facts_;
};

sample<element_bits> random_floats(dice& roll, const type_facts& facts, int64_t count) {
  float_maker make(roll, facts);
  const int64_t top = make.top_exponent();
  const int64_t centre = roll.chance(0.6) ? facts.bias() + roll.between(-4, 4) : roll.between(0, top);
  const int64_t spread = roll.up_to(120);
  const double rarity = 1 / static_cast<double>(roll.up_to(count + 1));
  const element_bits sign = make.any_sign();
  const auto values = [&](std::string_view kind, auto each) {
    return generate<element_bits>(kind, count, each);
  };
  const auto band = [&](int64_t /*at*/) { return make.between(centre - spread, centre + spread); };
  switch (roll.below(15)) {
    case 0:
      return values("whole range", [&](int64_t) { return make.between(0, top); });
    case 1:
      return values("band of exponents", band);
    case 2:
      return cancelling(roll, values("", band), [&](element_bits bits) { return bits ^ facts.top_bit(); });
    case 3:
    case 4:
      return values("specials",
                    [&](int64_t) { return roll.chance(rarity) ? make.special() : make.below(centre); });
    case 5:
      return values("outliers",
                    [&](int64_t) { return roll.chance(rarity) ? make.between(0, top) : make.below(centre); });
    case 6:
      return values("subnormal", [&](int64_t) { return make.between(-2, 1); });
    case 7:
      return values("near overflow", [&](int64_t) { return make.below(top); });
    case 8:
      return values("full mantissas", [&](int64_t) { return sign | make.with(centre, ~element_bits{0}); });
    case 9:
      return values("powers of two", [&](int64_t at) { return band(at) & ~make.with(0, ~element_bits{0}); });
    case 10:
      return values("drifting", [&](int64_t at) { return make.below((centre + at * top / count) % top); });
    case 11:
      return values("zeros",
                    [&](int64_t) { return roll.chance(rarity) ? make.below(centre) : make.any_sign(); });
    case 12:
      return values("one sign", [&](int64_t) { return sign | (make.below(centre) & ~facts.top_bit()); });
    default:
      return values("ordinary", [&](int64_t) { return make.below(centre); });
  }
}

sample<element_bits> random_integers(dice& roll, const type_facts& facts, int64_t count) {
  const auto values = [&](std::string_view kind, auto each) {
    return generate<element_bits>(
        kind, count, [&](int64_t) { return static_cast<element_bits>(each()) & facts.all_ones(); });
  };
  const element_bits top = facts.top_bit();
  const auto extreme = [&] { return roll.one_of<element_bits>({0, 1, top - 1, top, facts.all_ones()}); };
  const element_bits constant = extreme();
  const int64_t reach = roll.up_to(int64_t{1} << std::min(8 * facts.bytes - 1, 46));
  switch (roll.below(9)) {
    case 0:
      return values("whole range", [&] { return roll.word(); });
    case 1:
      return values("extremes", extreme);
    case 2:
      return values("constant", [&] { return constant; });
    case 3:
      return cancelling(roll, values("", [&] { return roll.word(); }),
                        [&](element_bits bits) { return (0 - bits) & facts.all_ones(); });
    case 4:
      return values("rare bits",
                    [&] { return constant ^ (roll.below(count) < 9 ? top >> roll.below(64) : 0); });
    default:
      return values("ordinary", [&] { return roll.between(facts.is_signed ? -reach : 0, reach - 1); });
  }
}

}  // namespace

sample<element_bits> random_values(dice& roll, dtype type, int64_t count) {
  const type_facts& facts = facts_of(type);
  if (facts.is_float()) return random_floats(roll, facts, count);
  // A bool is true for any byte but 0.
  if (type != dtype::boolean || roll.chance(0.2)) return random_integers(roll, facts, count);
  const double truth = roll.one_of({0.0, 0.001, 0.5, 0.999, 1.0});
  return generate<element_bits>("truth values", count, [&](int64_t) { return roll.chance(truth); });
}

sample<int64_t> random_keys(dice& roll, int64_t bins, int64_t count) {
  bins = std::max<int64_t>(bins, 1);
  int64_t hot = roll.below(bins);
  const int64_t span = roll.up_to(std::min<int64_t>(bins, 4096));
  const int64_t run = roll.up_to(5000);
  const auto keys = [&](std::string_view kind, auto each) { return generate<int64_t>(kind, count, each); };
  switch (roll.below(12)) {
    case 0:
      return keys("one key", [&](int64_t) { return hot; });
    case 1:
      return keys("hot key", [&](int64_t) { return roll.chance(0.9) ? hot : roll.below(bins); });
    case 2:
      return keys("skewed", [&](int64_t) { return roll.up_to(bins) - 1; });
    case 3:
      return keys("skewed and spread", [&](int64_t) { return (roll.up_to(bins) * 7919 + hot) % bins; });
    case 4:
      return keys("sorted", [&](int64_t at) { return at * bins / count; });
    case 5:
      return keys("falling", [&](int64_t at) { return bins - 1 - at % bins; });
    case 6:
      return keys("runs", [&](int64_t) { return hot = roll.below(run) == 0 ? roll.below(bins) : hot; });
    case 7:
      return keys("last few", [&](int64_t) { return bins - 1 - roll.below(span); });
    case 8:
      return keys("multiples of 32", [&](int64_t) { return roll.below(bins) / 32 * 32; });
    default:
      return keys("uniform", [&](int64_t) { return roll.below(bins); });
  }
}

dtype random_float_type(dice& roll) {
  return roll.one_of({dtype::float16, dtype::bfloat16, dtype::float32, dtype::float32, dtype::float32,
                      dtype::float64, dtype::float64, dtype::float64});
}

dtype random_integer_type(dice& roll) {
  if (roll.chance(0.3)) return roll.one_of({dtype::int32, dtype::int64});
  return static_cast<dtype>(roll.between(0, static_cast<int>(dtype::uint64)));
}

dtype random_type(dice& roll) {
  return roll.chance(0.65) ? random_float_type(roll) : random_integer_type(roll);
}

dims random_shape(dice& roll, int rank, int64_t size) {
  dims shape;
  for (int axis = 1; axis < rank; ++axis) {
    shape.push_back(roll.chance(0.3) ? int64_t{1} << roll.below(9) : roll.up_to(700));
    shape.back() = std::min(shape.back(), std::max<int64_t>(size, 2));
    size = (size + shape.back() - 1) / shape.back();
  }
  if (rank > 0) shape.push_back(size);
  roll.shuffle(shape);
  return shape;
}

host_array blank_with_random_layout(dice& roll, dtype type, const dims& shape, bool may_broadcast) {
  const int64_t width = facts_of(type).bytes;
  const int64_t margin = roll.chance(0.25) ? roll.between(1, 31) : width * roll.below(8);
  if (roll.chance(0.4)) return host_array::blank(type, shape, row_major_steps(shape, width), margin);

  std::vector<std::size_t> fastest_first(shape.size());
  std::iota(fastest_first.rbegin(), fastest_first.rend(), 0);
  if (roll.chance(0.5)) roll.shuffle(fastest_first);
  dims strides(shape.size());
  int64_t step = roll.one_of({width, width, 2 * width, 3 * width, width + 1});
  for (const std::size_t axis : fastest_first) {
    if (may_broadcast && roll.chance(0.15)) continue;
    strides[axis] = roll.chance(0.3) ? -step : step;
    step = step * std::max<int64_t>(shape[axis], 1) + (roll.chance(0.3) ? width * roll.between(1, 4) : 0);
  }
  return host_array::blank(type, shape, strides, margin);
}

}  // namespace samebits::test

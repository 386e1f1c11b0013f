// Random histograms, with many coordinates at and next to the edges.
#include <algorithm>
#include <bit>
#include <sstream>

#include "samebits/histogram.hpp"
#include "support/random_job.hpp"

namespace samebits::test {
namespace {

// Some value of the type that is close to `value`.
element_bits bits_near(long double value, dtype type) {
  if (type == dtype::float64) return std::bit_cast<element_bits>(static_cast<double>(value));
  if (type == dtype::float32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if (facts_of(type).is_float()) return *bits_of(value, type);
  return bits_of(std::rint(std::clamp(value, lowest_of(type), highest_of(type))), type).value_or(0);
}

// As np.linspace computes them.
template <class Real>
std::vector<long double> even_edges(const even_bins& bins, dtype edge_type) {
  auto low = static_cast<Real>(bins.low);
  auto high = static_cast<Real>(bins.high);
  if (bins.low == bins.high) {
    low -= 0.5F;
    high += 0.5F;
  }
  const Real step = (high - low) / static_cast<Real>(bins.count);
  std::vector<long double> edges;
  for (int64_t number = 0; number <= bins.count; ++number) {
    const Real edge = number < bins.count ? static_cast<Real>(number) * step + low : high;
    edges.push_back(value_of(bits_near(edge, edge_type), edge_type));
  }
  return edges;
}

bool strictly_increase(const std::vector<long double>& edges) {
  const auto stalls = [](long double left, long double right) { return !(left < right); };
  return std::isfinite(edges.front()) && std::isfinite(edges.back()) &&
         std::ranges::adjacent_find(edges, stalls) == edges.end();
}

struct sample_axis {
  std::optional<even_bins> even;
  host_array listed = host_array::blank(dtype::float64, {0});
  std::vector<long double> edges;
  host_array coordinates;

  int64_t bins() const { return std::ssize(edges) - 1; }

  // -1 for a coordinate that is left out.
  std::vector<int64_t> bins_of_coordinates() const {
    std::vector<int64_t> found;
    for (const element_bits bits : coordinates.elements()) {
      const long double x = value_of(bits, coordinates.type);
      const bool inside = x >= edges.front() && x <= edges.back();
      const int64_t passed = inside ? std::ranges::upper_bound(edges, x) - edges.begin() : 0;
      found.push_back(std::min(passed, bins()) - 1);
    }
    return found;
  }
};

class histogram_job final : public random_job {
 public:
  explicit histogram_job(const job_recipe& recipe) : random_job(recipe) {
    const int rank = recipe.kind == job_kind::histogram ? 1 : roll.one_of({2, 2, 2, 2, 3, 3, 4, 8});
    shape_ = random_shape(roll, roll.chance(0.9) ? 1 : 2, size / std::max(rank / 2, 1));
    dims out_shape = random_shape(roll, rank, random_bin_count());
    const dtype common = random_type(roll);
    const bool all_even = roll.chance(0.5);
    for (int64_t& bins : out_shape) {
      const dtype type = roll.chance(0.85) ? common : random_type(roll);
      sample_axis along =
          all_even || roll.chance(0.4) ? even_axis(bins, type, rank) : listed_axis(bins, type);
      along.coordinates = input("coordinates", type, shape_, random_coordinates(along, type));
      bins = along.bins();
      axes_.push_back(std::move(along));
    }
    rule = {roll.one_of({reduction::sum, reduction::count}), roll.chance(0.15)};
    weights_ = rule.reduce == reduction::sum ? random_input("weights", random_type(roll), shape_)
                                             : axes_[0].coordinates;
    out_ = random_output(weights_.type, out_shape);
  }

  outcome run(const context& where) const override {
    std::vector<placed_array> kept;
    std::vector<array_view> coordinates;
    std::vector<axis> bins;
    for (const sample_axis& along : axes_) {
      coordinates.emplace_back(kept.emplace_back(where, along.coordinates).view());
      bins.push_back(along.even ? axis{*along.even}
                                : listed_bins{kept.emplace_back(where, along.listed).view()});
    }
    histogram_options options{.accumulate = rule.accumulate};
    if (rule.reduce == reduction::sum) options.weights = kept.emplace_back(where, weights_).view();
    const placed_array out(where, out_);
    const auto call = [&] {
      if (bins.size() == 1) return histogram(where, coordinates[0], bins[0], out, options);
      if (bins.size() > 2) return histogramdd(where, coordinates, bins, out, options);
      histogram2d(where, coordinates[0], coordinates[1], bins[0], bins[1], out, options);
    };
    return {error_of(where, call), {out.read()}};
  }

  outcome expected() const override {
    std::vector<binned_element> elements;
    for (const element_bits bits : weights_.elements()) elements.push_back({0, 0, bits});
    for (const sample_axis& along : axes_) {
      if (along.even && !strictly_increase(along.edges)) return {"value_error: the range", {out_}};
      const std::vector<int64_t> bins = along.bins_of_coordinates();
      for (std::size_t at = 0; at < bins.size(); ++at) {
        int64_t& bin = elements[at].bin;
        bin = bin < 0 || bins[at] < 0 ? -1 : bin * along.bins() + bins[at];
      }
    }
    std::erase_if(elements, [](const binned_element& element) { return element.bin < 0; });
    return reduce_by_oracle(elements, weights_.type, rule, out_);
  }

 private:
  std::pair<double, double> random_range(int64_t bins, dtype data) {
    const auto count = static_cast<double>(bins);
    const int reach = facts_of(data).is_float() ? facts_of(data).bias() + 8 : 8 * facts_of(data).bytes;
    const double scale = std::ldexp(1 + roll.fraction(), static_cast<int>(roll.between(-reach, reach - 10)));
    const double low = 200 * roll.fraction() - 100;
    const double width = 1 + 300 * roll.fraction();
    const auto ulps = static_cast<double>(roll.up_to(64));
    const double resolution = data == dtype::float32 ? 0x1p-23 : 0x1p-52;
    return roll.one_of<std::pair<double, double>>({{0, 1},
                                                   {0, count},
                                                   {-4, 4},
                                                   {0.1, 0.7},
                                                   {low, low},
                                                   {low, low + width},
                                                   {low, low + width},
                                                   {-scale, scale * 0.7},
                                                   {low, low + std::abs(low) * resolution * ulps * count}});
  }

  sample_axis even_axis(int64_t bins, dtype data, int rank) {
    sample_axis along;
    // Bins too narrow for their type are an error, which only a few jobs should end in.
    for (bool first = true; first || (!strictly_increase(along.edges) && roll.chance(0.97)); first = false) {
      if (!first) bins = roll.up_to(bins);
      const auto [low, high] = random_range(bins, data);
      along.even = even_bins{bins, low, high};
      if (roll.chance(0.2)) along.even->edge_type = random_float_type(roll);
      if (roll.chance(0.2) && std::abs(low) < 1e38) along.even->step_type = dtype::float32;
      const dtype edge_type =
          along.even->edge_type.value_or(rank == 1 && facts_of(data).is_float() ? data : dtype::float64);
      along.edges = along.even->step_type == dtype::float32 ? even_edges<float>(*along.even, edge_type)
                                                            : even_edges<double>(*along.even, edge_type);
    }
    std::ostringstream text;
    text << bins << std::hexfloat << " from " << along.even->low << " to " << along.even->high << ", steps "
         << name_of(along.even->step_type) << ", edges "
         << (along.even->edge_type ? name_of(*along.even->edge_type) : "by default");
    note("even bins", text.str());
    return along;
  }

  sample_axis listed_axis(int64_t bins, dtype data) {
    const dtype type = roll.chance(0.6) ? data : random_type(roll);
    const sample<element_bits> values = random_values(roll, type, bins + 1);
    sample_axis along;
    for (const element_bits bits : values.items) {
      const long double edge = value_of(bits, type);
      along.edges.push_back(std::isnan(edge) ? 0 : edge);
    }
    std::ranges::sort(along.edges);
    along.listed =
        input("edges", type, {bins + 1}, {values.kind, array_of(type, along.edges).elements()}, false);
    return along;
  }

  sample<element_bits> random_coordinates(const sample_axis& along, dtype type) {
    const int64_t count = product(shape_);
    const sample<int64_t> bins = random_keys(roll, along.bins(), count);
    const std::vector<element_bits> strays = random_values(roll, type, 256).items;
    const double at_edges = roll.one_of({0.0, 0.01, 0.3, 1.0});
    const double stray = roll.one_of({0.0, 0.001, 0.1});
    sample<element_bits> made{bins.kind, {}};
    for (const int64_t bin : bins.items) {
      if (roll.chance(stray)) {
        made.items.push_back(strays[roll.below(256)]);
      } else if (roll.chance(at_edges)) {
        const element_bits edge = bits_near(along.edges[bin + roll.below(2)], type);
        made.items.push_back((edge + roll.between(-1, 1)) & facts_of(type).all_ones());
      } else {
        const long double width = along.edges[bin + 1] - along.edges[bin];
        made.items.push_back(bits_near(along.edges[bin] + width * roll.fraction(), type));
      }
    }
    return made;
  }

  dims shape_;
  std::vector<sample_axis> axes_;
  host_array weights_;
  host_array out_;
};

}  // namespace

std::unique_ptr<random_job> make_histogram_job(const job_recipe& recipe) {
  return std::make_unique<histogram_job>(recipe);
}

}  // namespace samebits::test

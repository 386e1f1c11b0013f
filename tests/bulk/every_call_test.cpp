// Every public call on arrays, under what a caller may do meanwhile.
#include <cmath>
#include <functional>
#include <thread>

#include "bulk/backend.hpp"
#include "bulk/fenced_allocator.hpp"
#include "support/float_mode.hpp"

namespace samebits::test {
namespace {

constexpr std::int64_t length = 1 << 15;
constexpr std::int64_t width = 8;
constexpr std::int64_t bins = 1 << 14;
using bytes = std::vector<std::uint8_t>;

// Two sets differ in the range and order of their keys, and in the size of their values.
struct host_inputs {
  std::vector<std::int64_t> keys;
  std::vector<double> values;
  std::vector<float> tiny;
  std::vector<double> edges{0, 1e-310, 0.1, 0.3, 1};

  explicit host_inputs(bool wild) {
    for (std::int64_t at = 0; at < length; ++at)
      keys.push_back(wild ? bins - 1 - at * 7919 % 3 : at * 100 / length);
    for (std::int64_t at = 0; at < length * width; ++at) {
      values.push_back(
          std::ldexp(static_cast<double>(at % 11) / 10, wild ? static_cast<int>(at % 1900) - 950 : 0));
      tiny.push_back(std::ldexp(static_cast<float>(at % 97 + 1), wild ? 100 : -149));
    }
    if (wild) std::ranges::reverse(edges);
  }
};

struct inputs {
  context where;
  buffer keys, all_values, tiny, edges;
  array_view values{all_values.data(), f64, {length}};
  array_view rows{all_values.data(), f64, {length, width}};
  array_view tiny_rows{tiny.data(), f32, {length, width}};

  inputs(const context& place, const host_inputs& given)
      : where(place),
        keys(buffer::from_host(where, given.keys)),
        all_values(buffer::from_host(where, given.values)),
        tiny(buffer::from_host(where, given.tiny)),
        edges(buffer::from_host(where, given.edges)) {}

  void overwrite(const context& writer, const host_inputs& given) const {
    const auto put = [&](const buffer& to, const array_view& from) {
      writer._engine().copy_from_host(to.data(), from.data(), from.size() * size_of(from.type()));
    };
    put(keys, given.keys);
    put(all_values, given.values);
    put(tiny, given.tiny);
    put(edges, given.edges);
  }

  bytes read(const buffer& result) const {
    bytes found(result.size() * size_of(result.type()));
    result.to_host({found.data(), result.type(), result.shape()});
    return found;
  }

  // The output lies between fences too.
  bytes into(dtype type, const extents& shape,
             const std::function<void(const mutable_array_view&)>& call) const {
    const std::int64_t size = array_view(nullptr, type, shape).size() * size_of(type);
    const buffer whole = buffer::from_host(where, bytes(3 * size, 0));
    call({static_cast<std::byte*>(whole.data()) + size, type, shape});
    bytes found = read(whole);
    EXPECT_EQ(
        std::count(found.begin(), found.begin() + size, 0) + std::count(found.end() - size, found.end(), 0),
        2 * size);
    return found;
  }
};

using out = const mutable_array_view&;

bytes bytes_of(std::span<const double> numbers) {
  const auto* const first = reinterpret_cast<const std::uint8_t*>(numbers.data());
  return {first, first + numbers.size_bytes()};
}

const std::map<std::string, std::function<bytes(const inputs&)>> calls{
    {"sum", [](const inputs& in) { return in.into(f32, {}, [&](out o) { sum(in.where, in.tiny, o); }); }},
    {"mean along an axis",
     [](const inputs& in) {
       return in.into(f32, {width}, [&](out o) { mean(in.where, in.rows, o, {{{0}}}); });
     }},
    {"min",
     [](const inputs& in) {
       return in.into(f64, {length}, [&](out o) { min(in.where, in.tiny_rows, o, {{{1}}}); });
     }},
    {"max", [](const inputs& in) { return in.into(f32, {}, [&](out o) { max(in.where, in.values, o); }); }},
    {"argmin",
     [](const inputs& in) { return in.into(i64, {}, [&](out o) { argmin(in.where, in.tiny, o); }); }},
    {"argmax",
     [](const inputs& in) {
       return in.into(i64, {width}, [&](out o) { argmax(in.where, in.rows, o, {{{0}}}); });
     }},
    {"add_sum",
     [](const inputs& in) {
       return in.into(f32, {}, [&](out o) { add_sum(in.where, in.tiny, in.tiny, o); });
     }},
    {"scatter",
     [](const inputs& in) {
       return in.into(f32, {bins}, [&](out o) { scatter(in.where, in.values, in.keys, o, {.fill = 0.1}); });
     }},
    {"scatter of rows",
     [](const inputs& in) {
       return in.into(f32, {bins, width},
                      [&](out o) { scatter(in.where, in.tiny_rows, in.keys, o, {.accumulate = true}); });
     }},
    {"scatter with a gather",
     [](const inputs& in) {
       return in.into(f64, {bins, width}, [&](out o) {
         scatter(in.where, in.rows, in.keys, o, {.reduce = reduction::mean, .gather = in.keys});
       });
     }},
    {"var, std and norm",
     [](const inputs& in) {
       return in.into(f32, {width}, [&](out o) {
         for (const reduction each : {reduction::var, reduction::norm, reduction::std})
           reduce(in.where, each, in.tiny_rows, o, {{{0}}});
       });
     }},
    {"dot",
     [](const inputs& in) {
       return in.into(f64, {}, [&](out o) { dot(in.where, in.values, in.values, o); });
     }},
    {"variance by key",
     [](const inputs& in) {
       return in.into(f64, {bins},
                      [&](out o) { scatter(in.where, in.values, in.keys, o, {.reduce = reduction::var}); });
     }},
    {"scatter with weights",
     [](const inputs& in) {
       const array_view weights{in.tiny.data(), f32, {length}};
       return in.into(f32, {bins, width}, [&](out o) {
         scatter(in.where, in.tiny_rows, in.keys, o, {.gather = in.keys, .weights = weights});
       });
     }},
    {"bincount",
     [](const inputs& in) {
       return in.into(i64, {100},
                      [&](out o) { bincount(in.where, in.keys, o, {.on_bad_index = bad_index::drop}); });
     }},
    {"size_for_index", [](const inputs& in) { return bytes(size_for_index(in.where, in.keys)); }},
    {"group_by", [](const inputs& in) { return in.read(group_by(in.where, in.keys, in.tiny_rows).results); }},
    {"histogram",
     [](const inputs& in) {
       return in.into(i64, {10}, [&](out o) { histogram(in.where, in.values, even_bins{10, 0, 1}, o); });
     }},
    {"histogram2d",
     [](const inputs& in) {
       return in.into(f64, {4, 3}, [&](out o) {
         histogram2d(in.where, in.rows, in.tiny_rows, listed_bins{in.edges}, even_bins{3, 0, 1e-42}, o,
                     {in.rows});
       });
     }},
    {"bins_over and histogram_edges",
     [](const inputs& in) { return bytes_of(histogram_edges(bins_over(in.where, in.tiny, 7), f32)); }},
    {"histogram_density",
     [](const inputs& in) {
       return in.into(f64, {4}, [&](out o) {
         histogram_density(in.where, {in.tiny.data(), f32, {4}}, std::array<array_view, 1>{in.edges}, o);
       });
     }},
    {"round",
     [](const inputs& in) {
       return in.into(f32, {length}, [&](out o) {
         round(in.where, {in.keys.data(), f32, -160, {length}}, o);
       });
     }},
    {"accumulator",
     [](const inputs& in) {
       accumulator totals(in.where, bins, f64, reduction::mean);
       totals.add(in.values, in.keys);
       return in.read((totals + totals).result());
     }},
    {"histogram_accumulator",
     [](const inputs& in) {
       histogram_accumulator totals(in.where, {histogram_edges({bins, 0, 1})});
       totals.fill({in.rows}, in.tiny_rows);
       return in.read(totals.squared_weights());
     }},
};

using EveryCall = BackendTest;

TEST_P(EveryCall, GivesTheSameBitsInEveryFloatMode) {
  const inputs given(where, host_inputs(false));
  for (const auto& [name, call] : calls) {
    const bytes usual = call(given);
    for (const auto& [rounding, flushes] :
         {std::pair{FE_UPWARD, false}, {FE_DOWNWARD, false}, {FE_TOWARDZERO, true}, {FE_TONEAREST, true}}) {
      const float_mode mode(rounding, flushes);
      EXPECT_TRUE(call(given) == usual) << name << ", rounding " << rounding;
    }
  }
}

SAMEBITS_ON_EVERY_DEVICE(EveryCall);

using InputsChange = BackendTest;

TEST_P(InputsChange, AndEveryCallStillWritesOnlyItsOwnMemory) {
  const host_inputs sets[] = {host_inputs(false), host_inputs(true)};
  const inputs given(where, sets[0]);
  const auto lender = std::make_shared<fenced_allocator>(where);
  where.set_allocator(lender);
  const std::jthread changer([&](const std::stop_token& stop) {
    const context writer = GetParam().open();
    for (int turn = 0; !stop.stop_requested(); ++turn) given.overwrite(writer, sets[turn % 2]);
  });
  for (const auto& [name, call] : calls) {
    for (std::uint64_t turn = 0; turn < setting("SAMEBITS_TEST_TURNS", 4); ++turn) {
      try {
        call(given);
      } catch (const value_error&) {
        // Edges or a range that were read while they changed.
      }
    }
    ASSERT_EQ(lender->broken_fences, 0) << name;
  }
}

SAMEBITS_ON_EVERY_BACKEND(InputsChange);

}  // namespace
}  // namespace samebits::test

// Uneven float32 edges, at every edge and beside it.
#include <algorithm>
#include <cmath>

#include "bulk/backend.hpp"
#include "core/keys/edge_grid.hpp"
#include "support/dice.hpp"

namespace samebits::test {
namespace {

using detail::edge_grid;
using floats = std::vector<float>;

template <class Edge>
floats edges_by(int count, Edge edge) {
  floats edges(count);
  for (int at = 0; at < count; ++at) edges[at] = static_cast<float>(edge(at));
  return edges;
}

std::vector<floats> everyday_edges() {
  return {edges_by(201, [](int at) { return std::pow(10, at * 0.03 - 3); }),
          edges_by(1024, [](int at) { return -std::pow(1.01, -at); }),
          edges_by(101, [](int at) { return std::pow(at - 50, 3); }),
          edges_by(101, [](int at) { return std::pow(at - 50 + 1e-9, 3); }),
          edges_by(101, [](int at) { return std::pow(at - 50 - 1e-9, 3); }),
          edges_by(100, [](int at) { return std::pow(at - 49.5, 3); }),
          edges_by(30, [](int at) { return at * at; }),
          {-INFINITY, -1, 0, 20, 50},
          {0x1p-149F, 0x1p-148F},
          {1, std::nextafter(1.0F, 2.0F)}};
}

floats random_edges(dice& roll) {
  const int64_t scale = roll.between(-150, 127);
  const int64_t spread = roll.up_to(250);
  floats edges = edges_by(static_cast<int>(1 + roll.up_to(60)), [&](int) {
    const auto exponent = static_cast<int>(scale - roll.below(spread));
    return std::ldexp(roll.chance(0.05) ? 0 : roll.fraction(), exponent) * (roll.chance(0.4) ? -1 : 1);
  });
  std::ranges::sort(edges);
  return edges;
}

floats values_around(const floats& edges) {
  floats values{0.0F, -0.0F, 0x1p-149F, -0x1p-149F, 3e38F, -3e38F, INFINITY, -INFINITY, NAN, -NAN};
  for (const float edge : edges) {
    values.insert(values.end(), {edge, -edge, edge / 3, edge * 1.004F, std::nextafter(edge, -INFINITY),
                                 std::nextafter(edge, INFINITY)});
  }
  return values;
}

int64_t edges_reached(const floats& edges, float x) {
  return std::ranges::count_if(edges, [x](float edge) { return x >= edge; });
}

// Returns whether the grid serves these edges.
bool expect_right_counts_from_grid(const floats& edges) {
  const auto count = static_cast<int>(edges.size());
  const edge_grid grid(edges.data(), count);
  for (int at = 0; at + 1 < count; ++at) {
    if (!grid.separates(edges[at], edges[at + 1])) return false;
  }
  std::vector<uint32_t> entries(edge_grid::strips);
  for (uint32_t strip = 0; strip < entries.size(); ++strip)
    entries[strip] = grid.entry(strip, edges.data(), count);
  for (const float x : values_around(edges))
    EXPECT_EQ(grid.edges_reached(x, entries.data()), edges_reached(edges, x))
        << x << " among " << testing::PrintToString(edges);
  return true;
}

TEST(EdgeGrid, ServesEverydayEdges) {
  for (const floats& edges : everyday_edges())
    EXPECT_TRUE(expect_right_counts_from_grid(edges)) << testing::PrintToString(edges);
}

TEST(EdgeGrid, CountsRightlyWheneverItServes) {
  dice roll(5);
  int served = 0;
  for (int turn = 0; turn < 600; ++turn) served += expect_right_counts_from_grid(random_edges(roll)) ? 1 : 0;
  EXPECT_GT(served, 200);
}

TEST(EdgeGrid, DeclinesEdgesThatCrowdRepeatOrFall) {
  for (const floats& edges :
       {floats{1, 1.000001F, 1e9F}, {1, 2, 2, 3}, {-0.0F, 0.0F}, {3, 2, 1}, {1, NAN}, {-NAN, 1}})
    EXPECT_FALSE(expect_right_counts_from_grid(edges)) << testing::PrintToString(edges);
}

using ListedEdges = BackendTest;

TEST_P(ListedEdges, TakeEachValueOnOrBesideThem) {
  dice roll(6);
  std::vector<floats> all = everyday_edges();
  all.push_back(edges_by(1025, [](int at) { return std::pow(1.01, at); }));
  for (int turn = 0; turn < 40; ++turn) all.push_back(random_edges(roll));
  for (const floats& edges : all) {
    const floats values = values_around(edges);
    const int64_t bins = std::ssize(edges) - 1;
    std::vector<int64_t> expected(bins);
    for (const float x : values) {
      if (x >= edges.front() && x <= edges.back()) ++expected[std::min(edges_reached(edges, x), bins) - 1];
    }
    const buffer out(where, i64, {bins});
    const buffer placed_edges = buffer::from_host(where, edges);
    histogram(where, buffer::from_host(where, values), listed_bins{placed_edges}, out);
    EXPECT_EQ(out.to_vector<int64_t>(), expected) << testing::PrintToString(edges);
  }
}

INSTANTIATE_TEST_SUITE_P(, ListedEdges,
                         testing::Values(backend{false}, backend{true, detail::strategy::private_bins},
                                         backend{true, detail::strategy::private_bins, 64}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace samebits::test

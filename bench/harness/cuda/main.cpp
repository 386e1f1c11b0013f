// samebits_bench [--only REGEX] [--once] [--alone] [--tune NAME=NUMBER] [--force STRATEGY] [--job=JOB]
// NAME... Prints a line of JSON for each case. An option holds for the names after it, so one run can compare
// tunings.
#include <iostream>
#include <span>

#include "api/engine.hpp"
#include "harness.hpp"
#include "plan/gpu/planner.hpp"

namespace {

void tune(const bench::session& run, const std::string& setting) {
  using tuning = samebits::detail::gpu_tuning;
  const std::map<std::string, tuning::number tuning::*> thresholds{
      {"one_bin_threads", &tuning::one_bin_threads},
      {"one_bin_blocks_per_multiprocessor", &tuning::one_bin_blocks_per_multiprocessor},
      {"copies_bytes", &tuning::copies_bytes},
      {"count_slices", &tuning::count_slices},
      {"value_slices", &tuning::value_slices},
      {"short_input_per_word", &tuning::short_input_per_word},
      {"count_parts", &tuning::count_parts},
      {"value_parts", &tuning::value_parts},
      {"many_parts", &tuning::many_parts},
      {"fill_bytes", &tuning::fill_bytes},
      {"split_threads", &tuning::split_threads},
      {"chunks_per_multiprocessor", &tuning::chunks_per_multiprocessor},
      {"small_direct_elements", &tuning::small_direct_elements},
      {"direct_scalars", &tuning::direct_scalars},
      {"grouped_scalars", &tuning::grouped_scalars},
      {"gathered_row_words", &tuning::gathered_row_words},
      {"gathered_words_over_passes", &tuning::gathered_words_over_passes},
      {"counted_direct_scalars", &tuning::counted_direct_scalars},
      {"cached_words_percent", &tuning::cached_words_percent},
      {"direct_blocks_per_multiprocessor", &tuning::direct_blocks_per_multiprocessor},
      {"direct_items_per_block", &tuning::direct_items_per_block},
      {"grouping_slices_per_block", &tuning::grouping_slices_per_block},
      {"cluster_blocks", &tuning::cluster_blocks},
      {"cluster_overload", &tuning::cluster_overload},
      {"table_slices", &tuning::table_slices},
      {"table_keys", &tuning::table_keys},
      {"least_piece_slices", &tuning::least_piece_slices},
      {"single_block_elements", &tuning::single_block_elements},
      {"staged_slices", &tuning::staged_slices},
      {"tickets_per_range_slice", &tuning::tickets_per_range_slice},
      {"longest_direct_run", &tuning::longest_direct_run},
      {"most_range_slices", &tuning::most_range_slices},
      {"gather_block_threads", &tuning::gather_block_threads},
      {"least_short_limit", &tuning::least_short_limit},
      {"hidden_short_limit", &tuning::hidden_short_limit},
      {"slices_per_short_slice", &tuning::slices_per_short_slice},
      {"short_limit_in_means", &tuning::short_limit_in_means},
      {"coalesced_bytes", &tuning::coalesced_bytes},
      {"least_piece_entries_per_lane", &tuning::least_piece_entries_per_lane},
      {"longest_lane", &tuning::longest_lane},
      {"tile_vectors", &tuning::tile_vectors},
      {"wide_tile_elements", &tuning::wide_tile_elements},
      {"piece_waves", &tuning::piece_waves},
      {"least_grouping_threads", &tuning::least_grouping_threads},
      {"least_wave_percent", &tuning::least_wave_percent},
      {"keyed_lanes", &tuning::keyed_lanes},
      {"gather_waves", &tuning::gather_waves},
      {"most_entries_per_lane", &tuning::most_entries_per_lane},
      {"least_entries_per_lane", &tuning::least_entries_per_lane},
      {"key_run_columns", &tuning::key_run_columns},
      {"entries_per_thread", &tuning::entries_per_thread},
      {"waves_before_key_runs", &tuning::waves_before_key_runs},
  };
  const std::size_t equals = setting.find('=');
  const auto found = thresholds.find(setting.substr(0, equals));
  if (found == thresholds.end()) throw std::invalid_argument("no threshold is called " + setting);
  run.gpu._engine().tuning()->*found->second = std::stoll(setting.substr(equals + 1));
  std::cerr << setting << '\n';
}

void force(const bench::session& run, const std::string& name) {
  using namespace samebits::detail;
  const auto* const found =
      std::ranges::find(all_strategies, name, [](strategy method) { return name_of(method); });
  if (found == std::end(all_strategies)) throw std::invalid_argument("no strategy is called " + name);
  run.gpu._engine().request.forced = *found;
  std::cerr << name << '\n';
}

}  // namespace

int main(int count, char** words) try {
  bench::session run;
  const std::vector<std::string> arguments(words + 1, words + count);
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    if (arguments[at] == "--only") {
      run.only = arguments.at(++at);
    } else if (arguments[at] == "--once") {
      run.once = true;
    } else if (arguments[at] == "--alone") {
      run.alone = true;
    } else if (arguments[at] == "--tune") {
      tune(run, arguments.at(++at));
    } else if (arguments[at] == "--force") {
      force(run, arguments.at(++at));
    } else if (arguments[at].starts_with("--job=")) {
      run.jobs.push_back(arguments[at].substr(arguments[at].find('=') + 1));
    } else if (bench::benchmarks().contains(arguments[at])) {
      run.benchmark = arguments[at];
      bench::benchmarks()[run.benchmark](run);
    } else {
      throw std::invalid_argument("no benchmark is called " + arguments[at]);
    }
  }
} catch (const std::exception& error) {
  std::cerr << "samebits_bench: " << error.what() << '\n';
  return 1;
}

// samebits_bench_atomics [ROW...]: times the rows named, or all, and prints one JSON object for each case.
#include <map>

#include "harness.cuh"

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> rows = {
      {"G15", bench::exact_cells}, {"G16", bench::float_maxima}, {"G17", bench::private_bins},
      {"K1", bench::fixed_cells},  {"K3", bench::nine_adds},     {"built-in", bench::built_ins}};
  const std::vector<std::string> wanted(argv + 1, argv + argc);
  try {
    for (const std::string& name : wanted) {
      if (!rows.contains(name)) {
        throw std::runtime_error("no row is called " + name +
                                 "; choose from G15, G16, G17, K1, K3 and built-in");
      }
    }
    for (const auto& [name, run] : rows) {
      if (wanted.empty() || std::count(wanted.begin(), wanted.end(), name) != 0) run();
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "samebits_bench_atomics: %s\n", error.what());
    return 2;
  }
  return bench::all_were_correct() ? 0 : 1;
}

#include "support/outcome.hpp"

namespace samebits::test {

std::string error_of(const context& where, const std::function<void()>& calls) {
  const auto named = [](const std::string& kind, const std::exception& error) {
    return kind + ": " + error.what();
  };
  try {
    calls();
    where.wait();
    return "";
  } catch (const index_error& error) {
    return named("index_error", error);
  } catch (const overflow_error& error) {
    return named("overflow_error", error);
  } catch (const type_error& error) {
    return named("type_error", error);
  } catch (const value_error& error) {
    return named("value_error", error);
  } catch (const memory_error& error) {
    return named("memory_error", error);
  }
}

std::string difference(const outcome& actual, const outcome& expected) {
  if (actual.error.empty() != expected.error.empty() || !actual.error.starts_with(expected.error))
    return "the error is \"" + actual.error + "\", not \"" + expected.error + "\"";
  for (std::size_t at = 0; at < expected.arrays.size(); ++at) {
    const std::string found = difference(actual.arrays.at(at), expected.arrays[at]);
    if (found.empty()) continue;
    return (actual.error.empty() ? "" : "after \"" + actual.error + "\", ") + "output " + std::to_string(at) +
           ": " + found;
  }
  return "";
}

}  // namespace samebits::test

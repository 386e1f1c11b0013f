// Damages real PTX and real images at random. Each must give a result or a clear refusal, and never a crash.
#include <gtest/gtest.h>

#include <random>

#include "driver/cache.hpp"
#include "driver/image.hpp"

namespace samebits::driver {
namespace {

std::string sample(const char* name) { return read_file(std::string(SAMEBITS_SAMPLES "/") + name); }

// A change of one byte, of a word for another in the file, or of a stretch.
std::string damaged(std::string bytes, std::mt19937& random) {
  for (auto changes = 1 + random() % 3; changes > 0; --changes) {
    const std::size_t at = random() % bytes.size();
    const std::size_t other = random() % bytes.size();
    const auto word_at = [&](std::size_t start) {
      return bytes.substr(start, bytes.find_first_of(" ,;\n", start) - start);
    };
    switch (random() % 5) {
      case 0:
        bytes[at] = static_cast<char>(random());
        break;
      case 1:
        bytes[at] = bytes[other];
        break;
      case 2:
        bytes.replace(at, word_at(at).size(), word_at(other));
        break;
      case 3:
        bytes.insert(at, bytes.substr(other, random() % 40));
        break;
      default:
        bytes.erase(at, random() % 40);
    }
    bytes += '\n';
  }
  return bytes;
}

struct outcomes {
  int examined = 0;
  int refused = 0;
};

outcomes fuzz(const std::string& whole, std::initializer_list<const char*> kernels, int rounds) {
  std::mt19937 random(1);
  outcomes seen;
  for (int round = 0; round < rounds; ++round) {
    image loaded({}, damaged(whole, random));
    try {
      for (const char* kernel : kernels) {
        const auto use = round % 2 == 0 ? ptx::purpose::run : ptx::purpose::check;
        seen.examined += loaded.examine({kernel, 90, 90}, use, {90, 90}, "").has_value();
      }
    } catch (const ptx::syntax_error&) {
      ++seen.refused;
    } catch (const malformed&) {
      ++seen.refused;
    }
  }
  return seen;
}

TEST(Fuzzing, DamagedPtxIsExaminedOrRefused) {
  const outcomes seen = fuzz(sample("ptx"), {"add", "ticket", "everything"}, 3000);
  EXPECT_GT(seen.examined, 300);
  EXPECT_GT(seen.refused, 300);
}

TEST(Fuzzing, DamagedImagesAreExaminedOrRefused) {
  for (const char* kind : {"cubin", "fatbin"}) {
    const outcomes seen = fuzz(sample(kind), {"add"}, 2000);
    EXPECT_GT(seen.examined, 50) << kind;
    EXPECT_GT(seen.refused, 50) << kind;
  }
}

}  // namespace
}  // namespace samebits::driver

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <fstream>

#include "accumulator/totals_support.hpp"

// The inodes that were synced. This takes the place of the C library's function.
static std::vector<ino_t> synced;

extern "C" int fsync(int descriptor) {
  struct stat status {};
  if (fstat(descriptor, &status) == 0) synced.push_back(status.st_ino);
  return static_cast<int>(syscall(SYS_fsync, descriptor));
}

namespace samebits::test {
namespace {

namespace fs = std::filesystem;

accumulator ones(int64_t bins) {
  accumulator total(context::cpu(), bins, f64);
  total.add(std::vector{1.0}, std::vector{0});
  return total;
}

// As on a full disk, writes fail once a file has this many bytes. By default the process is killed then.
void limit_files_to(rlim_t bytes) {
  const rlimit size{bytes, bytes};
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_FSIZE, &size);
  setrlimit(RLIMIT_CORE, &no_core);
}

class SavedFile : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "samebits-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder = name;
    path = folder / "totals.sb";
    old.save(path);
  }
  void TearDown() override { fs::remove_all(folder); }

  std::vector<std::byte> saved() const { return accumulator::load(host, path).to_bytes(); }
  std::string load_error() const {
    return error_of(host, [&] { saved(); });
  }
  int64_t files_in_folder() const { return std::distance(fs::directory_iterator(folder), {}); }

  const context host = context::cpu();
  const accumulator old = ones(3);
  fs::path folder;
  fs::path path;
};

TEST_F(SavedFile, IsSyncedAndThenItsFolder) {
  const auto inode_of = [](const fs::path& name) {
    struct stat status {};
    stat(name.c_str(), &status);
    return status.st_ino;
  };
  synced.clear();
  old.save(path);
  EXPECT_EQ(synced, (std::vector{inode_of(path), inode_of(folder)}));
}

using SavedFileDeathTest = SavedFile;

TEST_F(SavedFileDeathTest, AKillHalfwayThroughASaveLeavesTheOldFileWhole) {
  const accumulator larger = ones(1 << 14);
  EXPECT_EXIT((limit_files_to(50'000), std::signal(SIGXFSZ, SIG_DFL), larger.save(path)),
              testing::KilledBySignal(SIGXFSZ), "");
  EXPECT_TRUE(saved() == old.to_bytes());
}

TEST_F(SavedFileDeathTest, RunningOutOfSpaceIsAnErrorThatLeavesOnlyTheOldFile) {
  const auto save_without_space = [&](const accumulator& larger) {
    limit_files_to(1000);
    std::signal(SIGXFSZ, SIG_IGN);
    try {
      larger.save(path);
    } catch (const fs::filesystem_error& error) {
      std::_Exit(error.code() == std::errc::file_too_large && error.path1() == path ? 0 : 1);
    }
  };
  // The first fails only as its buffer is flushed.
  for (const int64_t bins : {200, 1 << 14}) {
    const accumulator larger = ones(bins);
    EXPECT_EXIT(save_without_space(larger), testing::ExitedWithCode(0), "");
    EXPECT_TRUE(saved() == old.to_bytes());
    EXPECT_EQ(files_in_folder(), 1);
  }
}

TEST_F(SavedFile, ReplacingKeepsPermissionsAndLinks) {
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(path.filename(), folder / "link");
  ones(5).save(folder / "link");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_TRUE(saved() == ones(5).to_bytes());
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(files_in_folder(), 2);
}

TEST_F(SavedFile, NamesThePathThatTheSystemRefuses) {
  EXPECT_THROW(old.save(folder / "absent" / "totals.sb"), fs::filesystem_error);
  EXPECT_THROW(old.save(folder), fs::filesystem_error);
  EXPECT_THROW(accumulator::load(host, folder / "absent"), fs::filesystem_error);
  EXPECT_THROW(accumulator::load(host, folder), fs::filesystem_error);
}

TEST_F(SavedFile, IsRefusedByNameAtEveryLengthButItsOwn) {
  const std::uintmax_t whole = fs::file_size(path);
  // Far more than memory holds, so it must be refused unread.
  fs::resize_file(path, std::uintmax_t{1} << 40);
  EXPECT_TRUE(has_text(load_error(), path.string() + " is damaged: its header claims"));
  for (std::uintmax_t length = whole - 1; length > 0; --length) {
    fs::resize_file(path, length);
    EXPECT_TRUE(has_text(load_error(), path.string() + " is cut short"));
  }
  fs::resize_file(path, 0);
  EXPECT_TRUE(has_text(load_error(), path.string() + " is empty"));
  std::ofstream(path) << "key,value\n";
  EXPECT_TRUE(has_text(load_error(), path.string() + " is not a saved samebits accumulator"));
}

TEST_F(SavedFile, IsRefusedWithAnyOneBitFlipped) {
  const std::vector<std::byte> whole = old.to_bytes();
  for (std::size_t bit = 0; bit < 8 * whole.size(); ++bit) {
    std::vector<std::byte> damaged = whole;
    damaged[bit / 8] ^= std::byte{1} << bit % 8;
    EXPECT_THROW(accumulator::from_bytes(host, damaged), value_error) << "bit " << bit;
  }
}

TEST_F(SavedFile, OfOneKindIsNotTakenForTheOther) {
  EXPECT_TRUE(has_text(error_of(host, [&] { histogram_accumulator::load(host, path); }), "not a histogram"));
  histogram_accumulator(host, {{0, 1}}).save(path);
  EXPECT_TRUE(has_text(load_error(), "holds a histogram"));
}

// These files must never be written again: they stand for the ones that users keep.
TEST(VersionOneFiles, StillOpen) {
  const fs::path folder = SAMEBITS_FIXTURES;
  if (!fs::exists(folder)) GTEST_SKIP() << "this program was moved away from its sources";
  const context host = context::cpu();
  accumulator mean = accumulator::load(host, folder / "mean-float64.sb");
  EXPECT_EQ(read(mean.result()), array_of(f64, {0.5e100, -0.1, NAN, INFINITY, NAN}));
  mean.add(std::vector{-1e100}, std::vector{0});
  EXPECT_EQ(mean.result().to_vector<double>()[0], 1);
  EXPECT_EQ(read(accumulator::load(host, folder / "min-float32.sb").result()),
            array_of(f32, {-0.0, -2.5, NAN, INFINITY}));
  const auto weights = histogram_accumulator::load(host, folder / "weighted-histogram.sb");
  EXPECT_EQ(read(weights.result({.outside = true})), array_of(f64, {0.5, 7, -1, 2, 8}));
  EXPECT_EQ(read(weights.squared_weights()), array_of(f64, {0.25, 25}));
}

}  // namespace
}  // namespace samebits::test

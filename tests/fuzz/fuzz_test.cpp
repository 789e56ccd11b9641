// Runs the fuzz targets without libFuzzer, so that they stay in step with the code.
#include <doctest/doctest.h>

#include <filesystem>

#include "platform/file.h"
#include "tests/fuzz/support.h"

namespace actuon::fuzz {
namespace {

const Target* const kTargets[] = {&bundle_target, &episode_target, &recording_target,
                                  &settings_target, &tokenizer_target};

TEST_CASE("every seed is accepted and used") {
  for (const Target* target : kTargets) {
    const std::vector<Bytes> seeds = target->seeds();
    CHECK(!seeds.empty());
    for (std::size_t index = 0; index < seeds.size(); ++index) {
      CHECK_MESSAGE(target->run(seeds[index]), std::string(target->name), " seed ", index);
    }
  }
}

TEST_CASE("of the edits to a program, many run and many are refused") {
  const MutateBytes keep = [](Bytes& /*bytes*/, std::size_t /*most*/) {};
  int ran = 0;
  int refused = 0;
  std::uint64_t seed = 0;
  for (const Bytes& original : bundle_target.seeds()) {
    for (int round = 0; round < 10; ++round) {
      Bytes input = original;
      bundle_target.mutate(input, ++seed, keep);
      if (input != original) {
        ++(bundle_target.run(input) ? ran : refused);
      }
    }
  }
  CHECK(ran > 100);
  CHECK(refused > 30);
}

TEST_CASE("each input that once found a bug breaks no promise") {
  int count = 0;
  for (const Target* target : kTargets) {
    std::error_code no_folder;
    const auto folder = std::filesystem::path(ACTUON_FUZZ_FINDINGS) / target->name;
    for (const auto& entry : std::filesystem::directory_iterator(folder, no_folder)) {
      InputFile file;
      REQUIRE(file.open(entry.path().c_str()).ok());
      Bytes input(file.size());
      REQUIRE(file.read(0, input).ok());
      target->run(input);
      ++count;
    }
  }
  CHECK(count > 0);
}

}  // namespace
}  // namespace actuon::fuzz

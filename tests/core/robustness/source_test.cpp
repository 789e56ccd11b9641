#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iterator>

#include "core/bundle/bundle.h"
#include "tests/core/instructed_bundle.h"
#include "tests/core/robustness/support.h"

namespace actuon::testing {
namespace {

/// Whether this process has the file open or mapped.
bool holds(const std::string& path) {
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    if (std::filesystem::read_symlink(entry, closed) == path) {
      return true;
    }
  }
  std::ifstream maps("/proc/self/maps");
  return std::string(std::istreambuf_iterator<char>(maps), {}).find(path) != std::string::npos;
}

void check_outlives(const actuon_backend* backend, void (*spoil)(const TemporaryFile&)) {
  ToyFirmware firmware(Instructed().bytes());
  const TemporaryFile file;
  file.write(firmware.bytes);
  firmware.source = {sizeof(actuon_source), file.path.c_str()};
  firmware.options.backend = backend;
  firmware.options.timeout_ns = kPatienceNs;
  firmware.options.flags = ACTUON_KEEP_TEST_CASES;
  firmware.options.policies = 2;
  REQUIRE(firmware.open() == ACTUON_OK);
  CHECK(!holds(file.path));
  spoil(file);

  CHECK(actuon_self_test(firmware.policy, nullptr, nullptr) == ACTUON_OK);
  REQUIRE(actuon_policy_open(firmware.model, &firmware.policy, nullptr) == ACTUON_OK);
  REQUIRE(actuon_reset(firmware.policy, 0, "c", nullptr) == ACTUON_OK);
  CHECK(firmware.act(0) == Action{3, 3});
  actuon_joint joint = ACTUON_INIT(actuon_joint);
  REQUIRE(actuon_model_joint(firmware.model, 0, &joint, nullptr) == ACTUON_OK);
  CHECK(std::string(joint.name) == "shoulder");
}

TEST_CASE("a bundle that is overwritten, emptied or deleted while it is open changes nothing") {
  for (const actuon_backend* backend : every_backend()) {
    INFO(std::string(actuon_backend_name(backend)));
    check_outlives(backend, [](const TemporaryFile& file) {
      Instructed other;
      other.ramp = {5, 6, 7, 8};
      other.joints[0].name = "elbow";
      file.write(other.bytes());
    });
    check_outlives(backend,
                   [](const TemporaryFile& file) { CHECK(::truncate(file.path.c_str(), 0) == 0); });
    check_outlives(backend,
                   [](const TemporaryFile& file) { CHECK(::unlink(file.path.c_str()) == 0); });
  }
}

TEST_CASE("a bundle that is overwritten or emptied before its weights are read is refused") {
  ToyBundle toy;
  const TemporaryFile file;
  file.write(toy.bytes());
  Container container;
  REQUIRE(container.open(file.path.c_str()).ok());
  std::vector<std::byte> memory(1 << 16);
  Arena arena(memory);
  const Result<Bundle> bundle = Bundle::load(container, /*keep_tests=*/false, arena);
  REQUIRE(bundle.ok());
  const auto read_rest = [&] { return BundleWeights(container, bundle.value()).finish().code(); };

  CHECK(read_rest() == Code::Ok);
  toy.ramp[0] = 9;
  file.write(toy.bytes());
  CHECK(read_rest() == Code::InvalidBundle);
  REQUIRE(::truncate(file.path.c_str(), 0) == 0);
  CHECK(read_rest() == Code::Io);
}

}  // namespace
}  // namespace actuon::testing

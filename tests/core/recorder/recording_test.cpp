// The C API of the flight recorder.
#include <doctest/doctest.h>

#include "tests/core/recorder/flight.h"

namespace actuon::testing {
namespace {

/// A toy policy, and aligned memory for a recording of one chunk.
struct Recordable : ToyFirmware {
  explicit Recordable(const ToyBundle& bundle = ToyBundle()) : ToyFirmware(bundle.bytes()) {
    REQUIRE(open() == ACTUON_OK);
  }

  actuon_status measure(std::size_t chunks) {
    return actuon_recording_bytes(model, chunks, &least, &error);
  }
  actuon_status record(std::size_t offset, std::size_t size, std::uint32_t flags = 0) {
    return actuon_record(policy, &ring[offset], size, flags, &error);
  }

  std::size_t least = 0;
  std::vector<std::byte> ring = std::vector<std::byte>(4096, std::byte{0xa5});
};

TEST_CASE("memory that cannot take a recording is refused by name, and left as it was") {
  Recordable toy;
  CHECK((toy.measure(0) == ACTUON_INVALID_ARGUMENT && toy.said("chunks: expected 1 to")));
  CHECK((toy.measure(SIZE_MAX) == ACTUON_INVALID_ARGUMENT && toy.said("chunks: expected 1 to")));
  CHECK(actuon_recording_bytes(toy.model, 1, nullptr, nullptr) == ACTUON_INVALID_ARGUMENT);
  CHECK(actuon_recording_bytes(nullptr, 1, &toy.least, nullptr) == ACTUON_INVALID_ARGUMENT);
  REQUIRE(toy.measure(1) == ACTUON_OK);
  REQUIRE(toy.least < toy.ring.size());

  const std::vector<std::byte> before = toy.ring;
  CHECK(toy.record(0, toy.least - 1) == ACTUON_OUT_OF_MEMORY);
  CHECK(toy.said(("one chunk needs " + std::to_string(toy.least) + " bytes").c_str()));
  CHECK((toy.record(4, toy.least) == ACTUON_INVALID_ARGUMENT && toy.said("a multiple of 8")));
  CHECK((toy.record(0, toy.least, 2) == ACTUON_INVALID_ARGUMENT && toy.said("flags")));
  CHECK(actuon_record(toy.policy, nullptr, toy.least, 0, nullptr) == ACTUON_INVALID_ARGUMENT);
  CHECK(actuon_record(nullptr, toy.ring.data(), toy.least, 0, nullptr) == ACTUON_INVALID_ARGUMENT);
  toy.act(0);
  CHECK(toy.ring == before);
}

TEST_CASE("a recording stays within its memory, and is overwritten only on request") {
  Recordable toy;
  REQUIRE(toy.measure(1) == ACTUON_OK);
  const std::size_t size = toy.least + 3;
  REQUIRE(toy.record(0, size) == ACTUON_OK);
  for (std::uint64_t tick = 0; tick < 100; ++tick) {
    toy.act(tick);
  }
  CHECK(std::count(toy.ring.begin() + size, toy.ring.end(), std::byte{0xa5}) == 4096 - size);

  const std::vector<std::byte> recorded = toy.ring;
  SUBCASE("once stopped") {
    REQUIRE(actuon_record(toy.policy, nullptr, 0, 0, nullptr) == ACTUON_OK);
  }
  SUBCASE("by the next policy in the same place") {
    actuon_policy_close(toy.policy);
    REQUIRE(actuon_policy_open(toy.model, &toy.policy, nullptr) == ACTUON_OK);
  }
  toy.act(100);
  CHECK((toy.record(0, size) == ACTUON_INVALID_STATE && toy.said("holds a recording")));
  CHECK(toy.ring == recorded);
  CHECK(toy.record(0, size, ACTUON_RECORD_OVERWRITE) == ACTUON_OK);
  CHECK(toy.ring != recorded);
}

TEST_CASE("a bundle with a method that a replay would not run is refused") {
  ToyBundle bundle;
  bundle.entries.push_back({Trigger::Tick, 0});
  Recordable toy(bundle);
  CHECK((toy.measure(1) == ACTUON_UNSUPPORTED && toy.said("keeps state on the backend")));
  CHECK(toy.record(0, toy.ring.size()) == ACTUON_UNSUPPORTED);
}

TEST_CASE("a bundle with a short first chunk is refused") {
  ToyBundle bundle;
  bundle.schedule.actions_in_first_chunk = 2;
  Recordable toy(bundle);
  CHECK((toy.measure(1) == ACTUON_UNSUPPORTED && toy.said("short first chunk")));
}

TEST_CASE("a state buffer that each chunk fills before reading it does not hinder a recording") {
  ToyBundle bundle;
  bundle.buffers[ToyBundle::kProduct].kind = BufferKind::State;
  CHECK(Recordable(bundle).measure(1) == ACTUON_OK);
  bundle.buffers[ToyBundle::kProduct].elements = 9;
  CHECK(Recordable(bundle).measure(1) == ACTUON_UNSUPPORTED);
}

TEST_CASE("recording changes no action") {
  Flight recorded(Mode::Queue);
  Flight plain(Mode::Queue);
  recorded.open();
  plain.open();
  recorded.record(2);
  for (int round = 0; round < 100; ++round) {
    recorded.wander(1);
    plain.wander(1);
    REQUIRE(recorded.firmware.action == plain.firmware.action);
  }
}

TEST_CASE("a self-test is left out of a recording, which goes on after it") {
  Flight flight(Mode::Queue);
  flight.firmware.options.flags = ACTUON_KEEP_TEST_CASES;
  flight.open();
  flight.record(100);
  flight.play_chunks(2);
  CHECK(actuon_self_test(flight.firmware.policy, nullptr, nullptr) == ACTUON_CHECK_FAILED);
  flight.next_tick = 0;
  flight.play_chunks(2);
  const ReplayReport report = flight.replay_exactly();
  CHECK((report.ticks == flight.ticks && report.chunks == 4));
}

}  // namespace
}  // namespace actuon::testing

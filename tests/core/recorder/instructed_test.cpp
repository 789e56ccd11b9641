// Recordings of a policy with tasks and real-time chunking.
#include <algorithm>

#include "tests/core/instructed_bundle.h"
#include "tests/core/recorder/flight.h"

namespace actuon::testing {
namespace {

struct InstructedFlight : Flight {
  InstructedFlight(Mode flown, bool holds_state) : Flight(flown) {
    Instructed bundle(holds_state);
    bundle.joints[1].kind = JointKind::Velocity;
    for (ToyFirmware* machine : {&firmware, &laptop}) {
      machine->bytes = bundle.bytes();
      machine->source.data = machine->bytes.data();
      machine->source.data_bytes = machine->bytes.size();
    }
    // A replay must use these, and not the bundle's.
    control = *firmware.options.control;
    control.guidance_schedule = ACTUON_SCHEDULE_EXP;
    control.max_guidance_weight = 0.75F;
    firmware.options.control = &control;
    open();
    change_task();
  }

  void change_task() {
    // Digits make no tokens, so the task has the most bytes that it may.
    std::string task(Instructed::kMaxTaskBytes, '0');
    task[0] = static_cast<char>('a' + random() % 26);
    task[1] = static_cast<char>('a' + random() % 26);
    REQUIRE(actuon_set_task(firmware.policy, task.c_str(), nullptr) == ACTUON_OK);
  }

  void predict_guided() {
    std::array<float, 8> actions{1, 2, 3, 4, 5, 6, 7, 8};
    const actuon_guidance guidance{sizeof(guidance), actions.data(), 2 + random() % 4 * 2,
                                   random() % 3};
    firmware.observation.draw_count = 0;
    REQUIRE(actuon_predict_chunk(firmware.policy, &firmware.observation, &guidance, actions.data(),
                                 actions.size(), nullptr) == ACTUON_OK);
    ++chunks;
  }

  void fly(int rounds) {
    for (int round = 0; round < rounds; ++round) {
      if (random() % 3 == 0) {
        change_task();
      }
      if (random() % 8 == 0) {
        reset(random());
      }
      play_chunks(1 + random() % 2);
      if (mode != Mode::Asynchronous) {
        predict_guided();
      }
    }
  }

  actuon_control control{};
};

OwnedRecord& first_guided(RingContents& ring) {
  const auto found =
      std::ranges::find(ring.records, RecordKind::GuidedChunkStart, &OwnedRecord::kind);
  REQUIRE(found != ring.records.end());
  return *found;
}

TEST_CASE("tasks and guidance replay bit for bit, wherever the ring has wrapped") {
  for (const Mode mode : {Mode::Queue, Mode::Asynchronous}) {
    for (const bool holds_state : {false, true}) {
      InstructedFlight flight(mode, holds_state);
      flight.record(5);
      flight.fly(2);
      for (int round = 0; round < 40; ++round) {
        flight.fly(1);
        CHECK(flight.replay_exactly().chunks >= std::min<std::uint64_t>(flight.chunks, 5));
      }
      CHECK(flight.replay_exactly().chunks < flight.chunks);
    }
  }
}

TEST_CASE("a replay reads the recorded task and guidance, and refuses what no writer makes") {
  InstructedFlight flight(Mode::Asynchronous, /*holds_state=*/false);
  flight.record(100);
  flight.play_chunks(4);
  RingContents original;
  flight.rewrite([&](RingContents& ring) { original = ring; });
  const auto replay_after = [&](const std::function<void(OwnedRecord&)>& change) {
    flight.rewrite([&](RingContents& ring) {
      ring = original;
      change(first_guided(ring));
    });
    const Result<ReplayReport> report = flight.try_replay();
    return report.ok() ? report.value().difference.value_or(Difference()).account : report.status();
  };
  using Start = OwnedRecord;
  CHECK(replay_after([](Start& /*start*/) {}).ok());
  CHECK(says(replay_after([](Start& start) { start.at<StoredGuidance>(0).max_weight = 2; }),
             "joint 1: expected"));
  CHECK(says(replay_after([](Start& start) {
               start.payload.end()[1 - std::int64_t{Instructed::kMaxTaskBytes}] = std::byte{'0'};
             }),
             "(shoulder): expected"));
  CHECK(says(replay_after([](Start& start) { start.payload.back() = std::byte{0xff}; }),
             "damaged: task"));
  CHECK(says(replay_after([](Start& start) { start.at<StoredGuidance>(0).schedule = 256; }),
             "no guidance has the schedule 256"));
  CHECK(says(replay_after([](Start& start) { start.at<StoredGuidance>(0).previous_values = 10; }),
             "of up to 8 values in all; got 10"));
}

TEST_CASE("a bundle whose chunks read what the last left in a state buffer is refused") {
  Instructed bundle(/*holds_state=*/true);
  bundle.buffers[Instructed::kRead].kind = BufferKind::State;
  std::swap(bundle.methods[0][0], bundle.methods[0][1]);
  ToyFirmware firmware(bundle.bytes());
  REQUIRE(firmware.open() == ACTUON_OK);
  std::size_t bytes = 0;
  CHECK(actuon_recording_bytes(firmware.model, 1, &bytes, &firmware.error) == ACTUON_UNSUPPORTED);
  CHECK(firmware.said("keeps state on the backend"));
}

}  // namespace
}  // namespace actuon::testing

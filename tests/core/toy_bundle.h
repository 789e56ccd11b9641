// A policy small enough to work out by hand, and a firmware's way of driving it.
#pragma once

#include <actuon.h>

#include <array>
#include <deque>
#include <string>
#include <vector>

#include "core/bundle/format.h"
#include "tools/compiler/bundle_file.h"

namespace actuon::testing {

using Action = std::array<float, 2>;

/// Action `t` of a chunk is `(t + 1) * state + the frame's last two bytes`, for 4 actions and 2
/// joints. The members are open, so that a test can spoil any of them before `bytes`.
struct ToyBundle {
  enum : BufferId { kFrame, kState, kRamp, kProduct, kChunk };

  ToyBundle();
  ToyBundle(const ToyBundle&) = delete;
  ToyBundle& operator=(const ToyBundle&) = delete;

  Step make_step(const Operator& op, const std::vector<View>& views, const View& output);
  std::vector<std::byte> bytes() const;

  std::vector<Buffer> buffers;
  std::vector<std::vector<Step>> methods;
  std::vector<Input> inputs;
  std::vector<Joint> joints;
  std::vector<ScheduleEntry> entries;
  Signature signature;
  Schedule schedule;
  std::vector<float> ramp{1, 2, 3, 4};
  /// The one test call: a step with state (1, 2) and a black frame.
  std::vector<std::uint32_t> test_inputs{0, 1};
  std::vector<float> test_answer{1, 2};
  const char* test_task = nullptr;
  std::vector<float> test_hints;
  bool has_test = true;
  std::vector<std::uint32_t> text;  ///< The words of the text section.
  std::deque<std::vector<View>> operands;
};

/// Rewrites the checksums, as a writer with a bug would.
void reseal(std::vector<std::byte>& bytes);
Header& header_of(std::vector<std::byte>& bytes);

/// A file that is removed with this object.
struct TemporaryFile {
  TemporaryFile();
  ~TemporaryFile();
  void write(const std::vector<std::byte>& bytes) const;
  std::string path;
};

/// Every member is valid to begin with, and open to spoiling.
struct ToyFirmware {
  explicit ToyFirmware(std::vector<std::byte> bundle = ToyBundle().bytes());
  ToyFirmware(const ToyFirmware&) = delete;
  ToyFirmware& operator=(const ToyFirmware&) = delete;
  ~ToyFirmware() { actuon_model_close(model); }

  /// Measures and allocates, unless `options.memory` is set; then opens the model and a policy.
  actuon_status open();
  actuon_status step(std::uint64_t tick);
  /// The action of a step that must succeed.
  Action act(std::uint64_t tick);
  /// Whether the last error's message holds `text`.
  bool said(const char* text) const;

  std::vector<std::byte> bytes;
  std::vector<std::byte> memory;
  actuon_source source = ACTUON_INIT(actuon_source);
  actuon_options options = ACTUON_INIT(actuon_options);
  actuon_model* model = nullptr;
  actuon_policy* policy = nullptr;
  actuon_error error{};

  std::array<std::uint8_t, 32> pixels{};
  Action state{1, 2};
  actuon_image image = ACTUON_INIT(actuon_image);
  std::array<actuon_value, 2> values{ACTUON_INIT(actuon_value), ACTUON_INIT(actuon_value)};
  actuon_observation observation = ACTUON_INIT(actuon_observation);
  std::int64_t now_ns = 0;
  Action action{};
  actuon_step_result result = ACTUON_INIT(actuon_step_result);
};

}  // namespace actuon::testing

// A toy policy that reads text and has real-time chunking.
#pragma once

#include "core/text/format.h"
#include "tests/core/toy_bundle.h"
#include "tests/support/program_builder.h"

namespace actuon::testing {

/// Its prompt has 4 tokens, one for each letter: 1 for `a`, up to 26 for `z`. Action `i` is
///
///     (token i, or 0 past the prompt;  state[1] + i + 1 + max_weight * weights[i] *
///     previous[i][1])
///
/// A prompt that holds the state ends with `n` for each joint that is negative, and else with `p`.
/// Any other is read by a method of its own, which leaves it in a state buffer.
struct Instructed : ToyBundle {
  enum : BufferId { kTokens = kChunk + 1, kMask, kRead, kPrevious, kWeights, kMaxWeight };
  static constexpr std::uint32_t kMaxTaskBytes = 16;

  explicit Instructed(bool holds_state = false) {
    buffers.insert(buffers.end(),
                   {{BufferKind::Input, DType::I32, 4},
                    {BufferKind::Input, DType::F32, 4},
                    {holds_state ? BufferKind::Activation : BufferKind::State, DType::F32, 4},
                    {BufferKind::Input, DType::F32, 8},
                    {BufferKind::Input, DType::F32, 4},
                    {BufferKind::Input, DType::F32, 1}});
    signature.prompt = {kTokens, kMask};
    signature.guidance = {kPrevious, kWeights, kMaxWeight, {GuidanceSchedule::Linear, 3, 1}};
    set_text(holds_state ? std::uint32_t{kState} : text::kNone);
    test_task = "g";
    test_answer = {7, 3};

    const auto along = [&](BufferId buffer, std::int64_t offset = 0, std::int64_t stride = 1) {
      return View{buffer, buffers[buffer].type, offset, {4}, {stride}};
    };
    const Step read =
        make_step(expression({{Opcode::Input, 0}, {Opcode::Input, 1}, {Opcode::Multiply, 0, 1}}),
                  {along(kTokens), along(kMask)}, along(kRead));
    const Pointwise guided = expression({{Opcode::Input, 0},
                                         {Opcode::Input, 1},
                                         {Opcode::Input, 2},
                                         {Opcode::Input, 3},
                                         {Opcode::Input, 4},
                                         {Opcode::Add, 0, 1},
                                         {Opcode::Multiply, 2, 3},
                                         {Opcode::Multiply, 6, 4},
                                         {Opcode::Add, 5, 7}});
    methods = {{make_step(Copy{}, {along(kRead)}, along(kChunk, 0, 2)),
                make_step(guided,
                          {along(kState, 1, 0), along(kRamp), along(kMaxWeight, 0, 0),
                           along(kWeights), along(kPrevious, 1, 2)},
                          along(kChunk, 1, 2))}};
    if (holds_state) {
      methods[0].insert(methods[0].begin(), read);
    } else {
      methods.push_back({read});
      entries.insert(entries.begin(), {Trigger::Prompt, 1});
    }
  }

  void set_text(std::uint32_t state_input, std::uint32_t length = 4) {
    std::vector<std::vector<std::uint32_t>> tables(text::kTableCount);
    tables[text::kSettings] = {0, length, kMaxTaskBytes, 32, 27, 0, text::kNone, state_input};
    tables[text::kSettings].resize(sizeof(text::Settings) / sizeof(std::uint32_t));
    for (std::uint32_t letter = 'a'; letter <= 'z'; ++letter) {
      tables[text::kCharacterTokens].push_back(letter);
      tables[text::kCharacterTokens].push_back(letter - 'a' + 1);
    }
    if (state_input != text::kNone) {
      tables[text::kCharacters] = {'n', 'p'};
      tables[text::kLabels] = {0, 1, 1, 1};
      tables[text::kDirections] = {1, 1};
      tables[text::kThresholds] = {0, 0};
    }
    text = {text::kVersion, text::kTableCount};
    std::uint32_t offset = 2 + 2 * text::kTableCount;
    for (const std::vector<std::uint32_t>& table : tables) {
      text.push_back(offset);
      text.push_back(table.size());
      offset += table.size();
    }
    for (const std::vector<std::uint32_t>& table : tables) {
      text.insert(text.end(), table.begin(), table.end());
    }
  }
};

}  // namespace actuon::testing

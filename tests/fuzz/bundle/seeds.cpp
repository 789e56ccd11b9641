#include "tests/fuzz/bundle/seeds.h"

#include <bit>

#include "tests/core/text/toy_tables.h"
#include "tests/fuzz/bundle/random_step.h"
#include "tools/compiler/bundle_encoding.h"

namespace actuon::fuzz {
namespace {

constexpr std::uint32_t kChunkLength = 4;
constexpr Dims kChunkShape{kChunkLength, 2};
constexpr Joint kJoints[] = {{"shoulder", "rad", JointKind::Position, -1, 1, 0.5f},
                             {"wheel", "rad/s", JointKind::Velocity}};
constexpr const char* kElementNames[] = {"shoulder", "wheel"};

/// Words that serve as floats and as indices, with a few that are neither.
Bytes weight_pattern() {
  Dice dice(1);
  Bytes pattern;
  for (int word = 0; word < 61; ++word) {
    const float value = static_cast<float>(dice.between(-99, 99)) / 32;
    append_value(pattern, word % 3 == 0 ? std::bit_cast<std::int32_t>(value) : word % 4);
  }
  append_value(pattern, std::array{-1, INT32_MAX, kNotAnInteger});
  return pattern;
}

/// Each action of its chunk is the state. The other parts of a signature are added one by one.
class Seed {
 public:
  Seed() : inputs_{{"observation.state", InputKind::Vector, PixelFormat::None, {2}}} {
    inputs_[0].buffer = draft.add_buffer(BufferKind::Input, DType::F32, 2);
    const View chunk = draft.add_tensor(BufferKind::Output, DType::F32, kChunkShape);
    draft.methods = {{{Copy{}, {{inputs_[0].buffer, DType::F32, 0, kChunkShape, {0, 1}}}, chunk}}};
    draft.signature = {
        .joints = kJoints, .chunk_length = kChunkLength, .chunk_buffer = chunk.buffer};
    draft.schedule.actions_per_chunk = 2;
    draft.entries = {{Trigger::Chunk, 0}};
  }

  void add_camera(PixelFormat format, const Dims& shape) {
    constexpr std::uint32_t kTicks = 2;
    const View frames = add_input(DType::U8, {kTicks, element_count(shape)});
    inputs_.push_back({"camera", InputKind::Image, format, shape, frames.buffer, kTicks});
  }

  void add_episode() {
    inputs_[0].names = kElementNames;
    draws_ = {{Distribution::Normal, {3}}, {Distribution::Integer, {1}, 5}};
    const View key = add_input(DType::I32, {Random::kKeyWords});
    const View supplied = add_input(DType::F32, {1, 4});
    const View carried = draft.add_tensor(BufferKind::Output, DType::F32, {1, 4});
    draft.methods[0].push_back({Random{.count = 4}, {key, supplied}, carried});
    carried_ = {{"noise", add_input(DType::F32, {4}).buffer, carried.buffer}};
    draft.signature.frame_rate = 30;
    draft.signature.key_buffer = key.buffer;
    draft.signature.draws_buffer = supplied.buffer;
  }

  /// The prompt's method leaves its tokens in the first half of a state buffer. A chunk writes the
  /// second half, and reads both.
  void add_prompt() {
    text::Toy tables;
    tables.tables[text::kSettings][offsetof(text::Settings, state_input) / 4] = 0;
    append(text_, std::as_bytes(std::span<const std::uint32_t>(tables.section())));
    const View tokens = add_input(DType::I32, {text::kLength});
    draft.signature.prompt = {tokens.buffer, add_input(DType::F32, tokens.shape).buffer};

    const View both = draft.add_tensor(BufferKind::State, DType::I32, {2 * text::kLength});
    draft.methods.push_back({{Copy{}, {tokens}, dense_view(both.buffer, both.type, tokens.shape)}});
    draft.entries.insert(draft.entries.begin(), {Trigger::Prompt, 1});
    draft.methods[0].push_back(
        {Copy{}, {tokens}, dense_view(both.buffer, both.type, tokens.shape, text::kLength)});
    draft.methods[0].push_back(
        {Copy{}, {both}, draft.add_tensor(BufferKind::Activation, both.type, both.shape)});
  }

  void add_guidance() {
    draft.signature.guidance = {add_input(DType::F32, kChunkShape).buffer,
                                add_input(DType::F32, {kChunkLength}).buffer,
                                add_input(DType::F32, {1}).buffer};
  }

  /// A method repeats until the hint is not 0, which also fails the check.
  void add_repetition() {
    static constexpr const char* kReasons[] = {"it was hinted"};
    const View hint = add_input(DType::F32, {1});
    const View flag = draft.add_tensor(BufferKind::Output, DType::F32, {1});
    draft.entries.push_back(
        {Trigger::Chunk, static_cast<MethodId>(draft.methods.size()), flag.buffer, 3});
    draft.methods.push_back({{Copy{}, {hint}, flag}});
    draft.signature.checks = {flag.buffer, kReasons};
    draft.signature.hints_buffer = hint.buffer;
  }

  Sections sections(bool with_tests) {
    draft.signature.inputs = inputs_;
    draft.signature.draws = draws_;
    draft.signature.carried = carried_;
    Sections sections{{SectionKind::Weights, weight_pattern()}};
    draft.store(sections);
    if (!text_.empty()) {
      sections.push_back({SectionKind::Text, text_});
    }
    if (with_tests) {
      sections.push_back({SectionKind::TestCases, test_section()});
    }
    return sections;
  }

  Draft draft;

 private:
  View add_input(DType type, const Dims& shape) {
    return draft.add_tensor(BufferKind::Input, type, shape);
  }

  Bytes test_section() const {
    static constexpr std::array<float, 16> kZeros{};
    std::vector<std::span<const std::byte>> blobs;
    std::vector<std::uint32_t> numbers;
    for (const Input& input : inputs_) {
      numbers.push_back(blobs.size());
      blobs.push_back(std::as_bytes(std::span(kZeros)).first(input.tick_bytes()));
    }
    const auto zeros = [](std::size_t count) { return std::span(kZeros).first(count); };
    const TestCall calls[] = {{CallKind::Step, numbers, zeros(2), zeros(value_count(draws_)),
                               text_.empty() ? draft.signature.fixed_task : "ab"},
                              {.kind = CallKind::PredictChunk,
                               .inputs = numbers,
                               .expected = zeros(element_count(kChunkShape)),
                               .previous = zeros(draft.signature.guidance.present() ? 4 : 0),
                               .delay = 1}};
    const TestCase test{"zeros", 0, 1e-5f, calls};
    return compiler::encode_tests({blobs, {&test, 1}});
  }

  std::vector<Input> inputs_;
  std::vector<Draw> draws_;
  std::vector<Carried> carried_;
  Bytes text_;
};

/// Sizes are drawn again until they are small, so that the step runs on every backend.
Sections one_step(int kind, Dice& dice) {
  const auto is_small = [](const View& view) { return element_count(view.shape) <= 256; };
  while (true) {
    Seed seed;
    const DraftStep step = random_step(kind, seed.draft, dice);
    if (step.output.present() && is_small(step.output) &&
        std::ranges::all_of(step.inputs, is_small)) {
      seed.draft.methods[0].push_back(step);
      return seed.sections(/*with_tests=*/false);
    }
  }
}

/// One of 16 channels, which is what the CPU's transforms of a convolution need.
Sections wide_convolution(const Dims& input, const Dims& weight, std::int32_t stride) {
  Seed seed;
  Draft& draft = seed.draft;
  std::vector<View> inputs{draft.add_tensor(BufferKind::Constant, DType::F32, input),
                           draft.add_tensor(BufferKind::Constant, DType::F32, weight)};
  inputs.resize(Epilogue::kSlotCount);
  draft.methods[0].push_back({Convolution{{.stride = {1, stride, stride}}}, inputs,
                              draft.add_tensor(BufferKind::Output, DType::F32, {1})});
  draft.mend();
  return seed.sections(/*with_tests=*/false);
}

}  // namespace

Sections complete_policy() {
  Seed seed;
  seed.add_camera(PixelFormat::Nv12, {3, 2, 1});
  seed.add_episode();
  seed.add_prompt();
  seed.add_guidance();
  seed.add_repetition();
  return seed.sections(/*with_tests=*/true);
}

std::vector<Bytes> bundle_seeds() {
  Seed ensemble;
  ensemble.add_camera(PixelFormat::Rgb8, {2, 2, 3});
  ensemble.draft.signature.fixed_task = "wave";
  ensemble.draft.schedule = {.playback = Playback::Ensemble, .ensemble_coefficient = 0.01f};
  std::vector<Bytes> seeds{pack(complete_policy()), pack(ensemble.sections(/*with_tests=*/true)),
                           pack(wide_convolution({1, 1, 18, 18, 16}, {16, 1, 3, 3, 16}, 1)),
                           pack(wide_convolution({1, 1, 31, 31, 16}, {16, 1, 5, 5, 16}, 2)),
                           pack(wide_convolution({1, 1, 1, 36, 64}, {64, 1, 1, 5, 64}, 1))};
  Dice dice(2);
  for (int count = 0; count < 4 * kOperatorCount; ++count) {
    seeds.push_back(pack(one_step(count % kOperatorCount, dice)));
  }
  return seeds;
}

}  // namespace actuon::fuzz

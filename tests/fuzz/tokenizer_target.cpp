// Makes prompts. An input is the length of a task in one byte, the task, and a text section.
#include <bit>
#include <cmath>

#include "core/text/prompt.h"
#include "tests/core/text/toy_tables.h"
#include "tests/fuzz/support.h"

namespace actuon::fuzz {
namespace {

constexpr std::size_t kMostScratchBytes = 1 << 20;
constexpr std::size_t kMostTaskBytes = 255;

struct Parts {
  explicit Parts(std::span<const std::byte> input) {
    const auto task_bytes = take_value<std::uint8_t>(input);
    append(task, take(input, task_bytes));
    append(section, input);
  }

  Bytes joined() const {
    Bytes input{static_cast<std::byte>(task.size())};
    append(input, task);
    append(input, section);
    return input;
  }

  Bytes task;
  Bytes section;
};

/// The task's bytes, read as floats.
std::vector<float> state_from(std::span<const std::byte> bytes, std::size_t size) {
  std::vector<float> state(size);
  for (float& value : state) {
    value = take_value<float>(bytes);
    value = std::isfinite(value) ? value : 1;
  }
  return state;
}

bool run(std::span<const std::byte> input) {
  const Parts parts(input);
  const Result<Prompt> verified = Prompt::verify(parts.section);
  if (!accepted(verified.status()) || verified.value().scratch_bytes() > kMostScratchBytes) {
    return false;
  }
  const Prompt& prompt = verified.value();
  const std::string_view task(reinterpret_cast<const char*>(parts.task.data()), parts.task.size());
  Bytes scratch = garbage(prompt.scratch_bytes());
  accepted(prompt.check_task(task, scratch));

  const std::vector<float> state = state_from(parts.task, prompt.state_size());
  std::vector<std::int32_t> tokens(prompt.length(), -1);
  std::vector<float> mask(prompt.length(), -1);
  if (!accepted(prompt.build(task, state, tokens, mask, scratch))) {
    require(std::ranges::max(tokens) == -1 && std::ranges::max(mask) == -1,
            "a refused task changes no token");
    return false;
  }
  const auto [least, most] = std::ranges::minmax(tokens);
  require(least >= 0 && static_cast<std::size_t>(most) < prompt.vocabulary_size(),
          "every token is in the vocabulary");

  std::ranges::fill(scratch, std::byte{0});
  std::vector<std::int32_t> again(tokens.size());
  require(prompt.build(task, state, again, mask, scratch).ok() && again == tokens,
          "what the scratch held changes no token");
  return true;
}

std::vector<Bytes> seeds() {
  std::vector<Bytes> inputs;
  const auto add = [&](const text::Toy& toy, std::string_view task) {
    Parts parts({});
    append(parts.task, bytes_of(task));
    append(parts.section, std::as_bytes(std::span<const std::uint32_t>(toy.section())));
    inputs.push_back(parts.joined());
  };
  text::Toy toy;
  toy.tables[text::kSettings][offsetof(text::Settings, length) / 4] = 128;
  for (const std::string_view task : {text::kTask, {"ababab it's 10"}, {"\uac01 \u1100\u1161"}}) {
    add(toy, task);
  }
  toy.tables[text::kSettings][0] = text::kPadLeft | text::kEndWithNewline | text::kFuseUnknown;
  toy.tables[text::kByteTokens].clear();
  toy.tables[text::kFinalByteTokens].clear();
  toy.tables[text::kSplitters].resize(1);
  add(toy, "ab??ba  \U0001f916");
  toy = text::Toy::with_pieces();
  toy.tables[text::kSettings][offsetof(text::Settings, length) / 4] = 128;
  for (const std::string_view task : {text::kTask, {"ababab \u2581\u2581??cbdb"}}) {
    add(toy, task);
  }
  return inputs;
}

void mutate(Bytes& input, std::uint64_t seed, const MutateBytes& mutate_bytes) {
  Dice dice(seed);
  Parts parts(input);
  const std::size_t words = parts.section.size() / sizeof(std::uint32_t);
  if (dice.one_in(2)) {
    mutate_bytes(parts.task, kMostTaskBytes);
  } else if (words == 0 || dice.one_in(2)) {
    mutate_bytes(parts.section, parts.section.size() + 16);
  } else {
    // Most words are small numbers, or must equal another word to have any effect.
    std::uint32_t value = 0;
    std::memcpy(&value, &parts.section[dice.below(words) * sizeof(value)], sizeof(value));
    value = dice.one_in(2) ? dice.below(24) : value + dice.between(-1, 1);
    std::memcpy(&parts.section[dice.below(words) * sizeof(value)], &value, sizeof(value));
  }
  input = parts.joined();
}

}  // namespace

const Target tokenizer_target{"tokenizer", run, seeds, mutate};

}  // namespace actuon::fuzz

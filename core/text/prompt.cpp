#include "core/text/prompt.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/memory/arena.h"
#include "core/text/tokenizer.h"
#include "core/text/utf8.h"

namespace actuon {
namespace {

using text::Buffer;
using text::BytePairEncoder;
using text::Settings;
using text::Tables;
using text::Text;

/// The parts of a caller's scratch.
struct Workspace {
  std::span<char32_t> task;
  std::span<char32_t> prompt;
  std::span<std::uint32_t> tokens;
  text::TokenizerMemory tokenizer;

  /// Calls `visit(part, count)` for each part, with the elements that it needs.
  template <typename Visit>
  void for_each_part(const Settings& settings, Visit visit) {
    visit(task, settings.max_task_bytes);
    visit(prompt, settings.capacity);
    visit(tokens, settings.length);
    visit(tokenizer.composed, settings.capacity);
    visit(tokenizer.normalised, settings.capacity);
    visit(tokenizer.symbols, settings.capacity);
    visit(tokenizer.queue, settings.capacity * BytePairEncoder::kCandidatesPerSymbol);
  }
};

std::size_t workspace_bytes(const Settings& settings) {
  std::size_t bytes = Arena::kAlignment;
  Workspace().for_each_part(settings, [&]<typename T>(std::span<T>& /*part*/, std::size_t count) {
    bytes += Arena::bytes_for<T>(count);
  });
  return bytes;
}

/// `scratch` has `workspace_bytes`. They are left untouched, since most prompts use few of them.
Workspace carve_workspace(const Settings& settings, std::span<std::byte> scratch) {
  const auto address = reinterpret_cast<std::uintptr_t>(scratch.data());
  std::byte* next = scratch.data() + (align_up(address, Arena::kAlignment) - address);
  Workspace workspace;
  workspace.for_each_part(settings, [&]<typename T>(std::span<T>& part, std::size_t count) {
    part = {reinterpret_cast<T*>(next), count};
    next += Arena::bytes_for<T>(count);
  });
  return workspace;
}

bool contains(Text characters, char32_t character) {
  return std::ranges::find(characters, character) != characters.end();
}

/// Decodes a task into `storage`, and refuses one that the tables cannot take.
Result<Text> read_task(const Tables& tables, std::string_view task, std::span<char32_t> storage) {
  if (task.size() > storage.size()) {
    return invalid_argument("task: expected at most %zu bytes, got %zu", storage.size(),
                            task.size());
  }
  Buffer<char32_t> characters(storage);
  ACTUON_TRY(text::decode_utf8(task, characters).within("task"));
  if (tables.has_flag(text::kOneTask) &&
      !std::ranges::equal(characters.kept(), tables.text(tables.settings().only_task))) {
    return invalid_argument("task: expected the one that the bundle is fixed to, got \"%.*s\"",
                            static_cast<int>(task.size()), task.data());
  }
  return Text(characters.kept());
}

/// The first row that applies to the end of `copy`, or null.
const text::TaskRewrite* find_rewrite(const Tables& tables, Text copy, bool is_whole) {
  for (const text::TaskRewrite& rewrite : tables.rewrites()) {
    const Text pattern = tables.text(rewrite.pattern);
    const bool fits = rewrite.place == text::RewritePlace::Start ? pattern.size() == copy.size()
                                                                 : pattern.size() <= copy.size();
    if (fits && is_whole == (rewrite.place == text::RewritePlace::End) &&
        std::ranges::equal(pattern, copy.last(pattern.size()))) {
      return &rewrite;
    }
  }
  return nullptr;
}

/// In place, as no rewrite lengthens a task. Gives its new size.
Result<std::size_t> rewrite_task(const Tables& tables, std::span<char32_t> task) {
  Buffer<char32_t> copy(task);
  for (std::size_t next = 0;;) {
    const bool is_whole = next == task.size();
    if (!is_whole) {
      copy.push(task[next++]);
    }
    if (const text::TaskRewrite* rewrite = find_rewrite(tables, copy.kept(), is_whole)) {
      if (rewrite->refuses != 0) {
        const bool at_start = rewrite->place == text::RewritePlace::Start;
        return invalid_argument("task: expected text that the bundle can clean; reword %s",
                                at_start ? "its start" : "it");
      }
      copy.truncate(copy.count() - rewrite->pattern.count);
      copy.append(tables.text(rewrite->replacement));
    } else if (is_whole) {
      return copy.count();
    }
  }
}

/// Warming up and tuning build a prompt before there is a task, so only a check needs one.
enum class Purpose : bool { Check, Build };

Status append_cleaned(const Tables& tables, Text task, Purpose purpose, Buffer<char32_t>& prompt) {
  const Text stripped = tables.text(tables.settings().stripped);
  const Text blanked = tables.text(tables.settings().blanked);
  while (!task.empty() && contains(stripped, task.front())) {
    task = task.subspan(1);
  }
  while (!task.empty() && contains(stripped, task.back())) {
    task = task.first(task.size() - 1);
  }
  const std::size_t start = prompt.count();
  for (const char32_t& character : task) {
    const text::TaskEdit* edit = tables.edit_of(character);
    if (edit != nullptr && edit->refuses != 0) {
      return invalid_argument("task: expected no U+%04X, which the bundle cannot clean",
                              static_cast<unsigned>(character));
    }
    prompt.append(edit != nullptr ? tables.text(edit->replacement) : Text(&character, 1));
    if (prompt.overflowed()) {
      break;
    }
  }
  if (prompt.overflowed()) {
    return ok();
  }
  ACTUON_ASSIGN(const std::size_t size, rewrite_task(tables, prompt.kept().subspan(start)));
  prompt.truncate(start + size);
  char32_t last = 0;
  for (char32_t& character : prompt.kept().subspan(start)) {
    last = character = contains(blanked, character) ? U' ' : character;
  }
  if (purpose == Purpose::Check && tables.has_flag(text::kNeedsTask) && size == 0) {
    return invalid_argument("task: expected some text that the policy reads, got none");
  }
  if (tables.has_flag(text::kEndWithNewline) && last != U'\n') {
    prompt.push(U'\n');
  }
  return ok();
}

/// Compares integers, so that a thread which flushes subnormals to zero gets the same bins.
std::size_t bin_of(const Tables& tables, std::size_t joint, float value) {
  const auto bits = std::bit_cast<std::int32_t>(value);
  const std::int32_t magnitude = bits & 0x7fffffff;
  const std::int32_t ordinal = (bits < 0 ? -magnitude : magnitude) * tables.directions()[joint];
  const std::span<const std::int32_t> thresholds = tables.thresholds(joint);
  return std::ranges::upper_bound(thresholds, ordinal) - thresholds.begin();
}

/// The prompt's tokens, in `scratch` and without padding. An empty state stands for the longest.
Result<std::span<const std::uint32_t>> make_tokens(const Tables& tables, std::string_view task,
                                                   std::span<const float> state, Purpose purpose,
                                                   std::span<std::byte> scratch) {
  const Settings& settings = tables.settings();
  if (scratch.size() < workspace_bytes(settings)) {
    return invalid_argument("scratch: expected %zu bytes, got %zu", workspace_bytes(settings),
                            scratch.size());
  }
  const Workspace workspace = carve_workspace(settings, scratch);
  ACTUON_ASSIGN(const Text characters, read_task(tables, task, workspace.task));

  Buffer<char32_t> prompt(workspace.prompt);
  prompt.append(tables.text(settings.before_task));
  ACTUON_TRY(append_cleaned(tables, characters, purpose, prompt));
  prompt.append(tables.text(settings.after_task));
  const std::size_t joints = tables.directions().size();
  for (std::size_t joint = 0; joint < joints && !prompt.overflowed(); ++joint) {
    const std::size_t bin =
        state.empty() ? settings.longest_label : bin_of(tables, joint, state[joint]);
    prompt.append(tables.text(tables.labels()[bin]));
  }
  prompt.append(tables.text(settings.after_state));

  Buffer<std::uint32_t> tokens(workspace.tokens);
  if (prompt.overflowed() || !text::tokenize(tables, prompt.kept(), workspace.tokenizer, tokens)) {
    return invalid_bundle("text: expected its capacity of %u to hold any prompt, got a longer one",
                          settings.capacity);
  }
  if (tokens.overflowed()) {
    return invalid_argument("task: expected a prompt of at most %u tokens, got %zu%s",
                            settings.length, tokens.count(),
                            state.size() < joints ? " with the longest state" : "");
  }
  const std::span<const std::uint32_t> made = tokens.kept();
  if (std::ranges::find(made, text::kNone) != made.end()) {
    return invalid_argument(
        "task: expected text that the model can read, got a special token "
        "that it has no embedding for, in \"%.*s\"",
        static_cast<int>(task.size()), task.data());
  }
  return made;
}

}  // namespace

Result<Prompt> Prompt::verify(std::span<const std::byte> section) {
  const Result<Tables> tables = Tables::verify(section);
  if (!tables.ok()) {
    return tables.status().within("text");
  }
  return Prompt(tables.value());
}

std::size_t Prompt::scratch_bytes() const {
  return workspace_bytes(tables_.settings());
}

std::optional<std::size_t> Prompt::state_input() const {
  const std::uint32_t input = tables_.settings().state_input;
  return input == text::kNone ? std::nullopt : std::optional<std::size_t>(input);
}

Status Prompt::check_task(std::string_view task, std::span<std::byte> scratch) const {
  return make_tokens(tables_, task, {}, Purpose::Check, scratch).status();
}

Status Prompt::build(std::string_view task, std::span<const float> state,
                     std::span<std::int32_t> tokens, std::span<float> mask,
                     std::span<std::byte> scratch) const {
  if (tokens.size() != length() || mask.size() != length()) {
    return invalid_argument("tokens and mask: expected %zu elements each, got %zu and %zu",
                            length(), tokens.size(), mask.size());
  }
  if (state.size() != state_size()) {
    return invalid_argument("state: expected %zu values, got %zu", state_size(), state.size());
  }
  for (std::size_t joint = 0; joint < state.size(); ++joint) {
    if (!std::isfinite(state[joint])) {
      return invalid_argument("state: expected finite values, got %g at index %zu", state[joint],
                              joint);
    }
  }
  ACTUON_ASSIGN(const std::span<const std::uint32_t> made,
                make_tokens(tables_, task, state, Purpose::Build, scratch));

  const std::size_t first = tables_.has_flag(text::kPadLeft) ? length() - made.size() : 0;
  for (std::size_t index = 0; index < length(); ++index) {
    const bool real = index >= first && index < first + made.size();
    tokens[index] =
        static_cast<std::int32_t>(real ? made[index - first] : tables_.settings().pad_token);
    mask[index] = real ? 1.0F : 0.0F;
  }
  return ok();
}

}  // namespace actuon

#include "core/runtime/prompter.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/text/prompt.h"

namespace actuon {

Result<Prompter> Prompter::create(const Bundle& bundle, Arena& arena) {
  Prompter prompter;
  prompter.bundle_ = &bundle;
  if (bundle.prompt == nullptr) {
    return prompter;
  }
  ACTUON_ASSIGN(prompter.state_, arena.allocate<float>(bundle.prompt->state_size()));
  ACTUON_ASSIGN(prompter.scratch_, arena.allocate<std::byte>(bundle.prompt->scratch_bytes()));
  for (Tokens* tokens : {&prompter.next_, &prompter.last_}) {
    ACTUON_ASSIGN(tokens->ids, arena.allocate<std::int32_t>(bundle.prompt->length()));
    ACTUON_ASSIGN(tokens->mask, arena.allocate<float>(bundle.prompt->length()));
  }
  return prompter;
}

std::size_t Prompter::bytes_for(const Bundle& bundle) {
  if (bundle.prompt == nullptr) {
    return 0;
  }
  const std::size_t length = bundle.prompt->length();
  return Arena::bytes_for<float>(bundle.prompt->state_size()) +
         Arena::bytes_for(bundle.prompt->scratch_bytes()) +
         2 * (Arena::bytes_for<std::int32_t>(length) + Arena::bytes_for<float>(length));
}

void Prompter::observe(std::size_t index, const InputRows& window) {
  if (bundle_->prompt != nullptr && bundle_->prompt->state_input() == index) {
    const std::size_t bytes = state_.size_bytes();
    std::memcpy(state_.data(), window.data + window.row_bytes - bytes, bytes);
  }
}

Result<bool> Prompter::write(Executor& executor, std::string_view task) {
  if (bundle_->prompt == nullptr) {
    return false;
  }
  ACTUON_TRY(bundle_->prompt->build(task, state_, next_.ids, next_.mask, scratch_));
  if (has_last_ && std::ranges::equal(next_.ids, last_.ids) &&
      std::ranges::equal(next_.mask, last_.mask)) {
    return false;
  }
  const PromptInputs& inputs = bundle_->signature.prompt;
  ACTUON_TRY(executor.write(inputs.tokens, dense_rows(std::as_bytes(next_.ids))));
  ACTUON_TRY(executor.write(inputs.mask, dense_rows(std::as_bytes(next_.mask))));
  std::swap(next_, last_);
  has_last_ = true;
  return true;
}

}  // namespace actuon

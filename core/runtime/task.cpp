#include "core/runtime/task.h"

#include <algorithm>

#include "core/text/prompt.h"

namespace actuon {
namespace {

constexpr std::size_t kMostQuoted = 200;  // Two tasks and the advice fit in a message.

std::size_t scratch_bytes(const Bundle& bundle) {
  return bundle.prompt != nullptr ? bundle.prompt->scratch_bytes() : 0;
}

}  // namespace

std::size_t max_text_bytes(const Bundle& bundle) {
  return bundle.prompt != nullptr ? bundle.prompt->max_task_bytes() : 0;
}

std::optional<std::string_view> initial_text(const Bundle& bundle) {
  if (bundle.prompt == nullptr) {
    return "";
  }
  if (bundle.signature.fixed_task != nullptr) {
    return bundle.signature.fixed_task;
  }
  return std::nullopt;
}

Result<Task> Task::create(const Bundle& bundle, Arena& arena) {
  Task task;
  task.bundle_ = &bundle;
  task.text_ = initial_text(bundle);
  ACTUON_ASSIGN(task.room_, arena.allocate<char>(max_text_bytes(bundle)));
  ACTUON_ASSIGN(task.scratch_, arena.allocate<std::byte>(scratch_bytes(bundle)));
  return task;
}

std::size_t Task::bytes_for(const Bundle& bundle) {
  return Arena::bytes_for(max_text_bytes(bundle)) + Arena::bytes_for(scratch_bytes(bundle));
}

Status Task::check(std::string_view task) {
  const Signature& signature = bundle_->signature;
  if (signature.fixed_task != nullptr) {
    return task == signature.fixed_task
               ? ok()
               : invalid_argument(
                     "task: expected \"%.200s\", to which this bundle is fixed, got \"%.*s\"; "
                     "export it "
                     "without --task to follow any",
                     signature.fixed_task, static_cast<int>(std::min(task.size(), kMostQuoted)),
                     task.data());
  }
  if (bundle_->prompt != nullptr) {
    return bundle_->prompt->check_task(task, scratch_);
  }
  return task.empty()
             ? ok()
             : invalid_argument("task: this %s policy reads no text, so it cannot follow one",
                                signature.policy);
}

Status Task::set(std::string_view task) {
  ACTUON_TRY(check(task));
  if (bundle_->prompt != nullptr) {
    std::copy(task.begin(), task.end(), room_.begin());
    text_ = {room_.data(), task.size()};
  }
  return ok();
}

Result<std::string_view> Task::text() const {
  if (!text_) {
    return invalid_argument(
        "task: expected one, as this %s policy reads text; got none. Give it to reset or set_task",
        bundle_->signature.policy);
  }
  return *text_;
}

}  // namespace actuon

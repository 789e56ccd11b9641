#include "core/runtime/worker.h"

#include <algorithm>

#include "core/runtime/task.h"
#include "platform/clock.h"

namespace actuon {
namespace {

// The CUDA driver runs on it, and it holds the program's thread-local variables, of which
// ThreadSanitizer has about 1 MiB.
#ifdef __SANITIZE_THREAD__
constexpr std::size_t kStackBytes = std::size_t{3} << 20;
#else
constexpr std::size_t kStackBytes = std::size_t{1} << 20;
#endif

std::size_t chunk_values(const Signature& signature) {
  return signature.chunk_length * signature.joints.size();
}

std::size_t window_bytes(const Input& input) {
  return input.history * input.tick_bytes();
}

template <typename Values, typename Value>
Values copy_into(std::span<Value> room, Values values) {
  std::copy(values.begin(), values.end(), room.begin());
  return Values(room.data(), values.size());
}

}  // namespace

std::size_t Worker::bytes_for(const Bundle& bundle, bool threaded) {
  const Signature& signature = bundle.signature;
  std::size_t request = Arena::bytes_for<std::span<std::byte>>(signature.inputs.size()) +
                        Arena::bytes_for<InputRows>(signature.inputs.size()) +
                        Arena::bytes_for<float>(value_count(signature.draws)) +
                        Arena::bytes_for(max_text_bytes(bundle)) +
                        Arena::bytes_for<float>(max_previous_values(signature)) +
                        Arena::bytes_for<float>(chunk_values(signature));
  for (const Input& input : signature.inputs) {
    request += Arena::bytes_for(window_bytes(input));
  }
  return std::tuple_size_v<decltype(requests_)> * request + (threaded ? kStackBytes : 0);
}

Status Worker::allocate(Arena& arena) {
  const Signature& signature = bundle_.signature;
  const std::size_t inputs = signature.inputs.size();
  for (Request& request : requests_) {
    ACTUON_ASSIGN(request.storage, arena.allocate<std::span<std::byte>>(inputs));
    ACTUON_ASSIGN(request.windows, arena.allocate<InputRows>(inputs));
    for (std::size_t index = 0; index < inputs; ++index) {
      ACTUON_ASSIGN(request.storage[index],
                    arena.allocate<std::byte>(window_bytes(signature.inputs[index])));
      request.windows[index] = dense_rows(request.storage[index]);
    }
    ACTUON_ASSIGN(request.draw_room, arena.allocate<float>(value_count(signature.draws)));
    ACTUON_ASSIGN(request.task_room, arena.allocate<char>(max_text_bytes(bundle_)));
    ACTUON_ASSIGN(request.previous_room, arena.allocate<float>(max_previous_values(signature)));
    ACTUON_ASSIGN(request.chunk, arena.allocate<float>(chunk_values(signature)));
  }
  return ok();
}

Status Worker::start_thread(const StartHook& hook, Arena& arena) {
  hook_ = hook;
  ACTUON_ASSIGN(const std::span<std::byte> stack, arena.allocate<std::byte>(kStackBytes));
  ACTUON_TRY(thread_.start(stack, serve, this));
  return thread_.set_up(hook.setup, hook.index);
}

void Worker::close() {
  discard();
  stopping_.store(true);
  posted_.advance();
  thread_.join();
}

std::span<const InputRows> Worker::prepare(const History& history,
                                           std::span<const InputRows> present,
                                           const Conditions& conditions) {
  take_free_request();
  for (std::size_t index = 0; index < present.size(); ++index) {
    history.copy_window(index, present[index], current_->storage[index].data());
  }
  const Guidance& guidance = conditions.guidance;
  current_->conditions = {
      copy_into(current_->draw_room, conditions.supplied),
      copy_into(current_->task_room, conditions.task),
      {copy_into(current_->previous_room, guidance.previous), guidance.delay, guidance.settings}};
  current_->errand = {};
  return current_->windows;
}

void Worker::post(std::optional<std::uint64_t> reset_seed) {
  current_->reset_seed = reset_seed;
  current_->stage.store(Stage::Posted);
  posted_.advance();
}

Result<std::span<const float>> Worker::collect() {
  ACTUON_TRY(current_->status);
  return std::span<const float>(current_->chunk);
}

void Worker::discard() {
  // One that the worker has taken runs to its end, and nobody collects it.
  Stage posted = Stage::Posted;
  current_->stage.compare_exchange_strong(posted, Stage::Finished);
}

Status Worker::run_errand(Errand errand) {
  discard();
  take_free_request();
  current_->errand = errand;
  post(std::nullopt);
  await_finished();
  return current_->status;
}

void Worker::await_finished() {
  for (std::uint32_t seen = served_.count(); !finished(); seen = served_.count()) {
    served_.wait_past(seen, EventCount::kForever);
  }
}

void Worker::take_free_request() {
  // None is posted, and the worker runs at most one.
  current_ = &requests_[requests_[0].stage.load() == Stage::Finished ? 0 : 1];
}

void* Worker::serve(void* worker) {
  Worker& self = *static_cast<Worker*>(worker);
  if (self.hook_.function != nullptr) {
    self.hook_.function(self.hook_.user, self.hook_.index);
  }
  while (true) {
    const std::uint32_t seen = self.posted_.count();
    if (self.stopping_.load()) {
      return nullptr;
    }
    self.serve_posted();
    self.posted_.wait_past(seen, EventCount::kForever);
  }
}

void Worker::serve_posted() {
  for (Request& request : requests_) {
    Stage posted = Stage::Posted;
    if (request.stage.compare_exchange_strong(posted, Stage::Running)) {
      const Errand& errand = request.errand;
      request.status =
          errand.function != nullptr ? errand.function(errand.context) : compute(request);
      request.stage.store(Stage::Finished);
      served_.advance();
    }
  }
}

Status Worker::compute(const Request& request) {
  const std::int64_t start_ns = monotonic_ns();
  if (request.reset_seed) {
    ACTUON_TRY(predictor_.reset(*request.reset_seed));
  }
  for (std::size_t index = 0; index < request.windows.size(); ++index) {
    ACTUON_TRY(predictor_.write(index, request.windows[index]));
  }
  ACTUON_ASSIGN(const auto chunk, predictor_.predict(request.conditions));
  std::copy(chunk.begin(), chunk.end(), request.chunk.begin());
  counters_.add_chunk(monotonic_ns() - start_ns);
  return ok();
}

}  // namespace actuon

#include "tools/python/bindings/session.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "platform/clock.h"

namespace actuon::python {
namespace {

std::span<std::byte> map_memory(std::size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    const std::string cause = std::generic_category().message(errno);
    throw Failure("the policy needs " + std::to_string(bytes) + " bytes of host memory: " + cause);
  }
  return {static_cast<std::byte*>(start), bytes};
}

}  // namespace

Session::Session(const std::string& path, actuon_options options,
                 std::shared_ptr<const actuon_plan> plan)
    : path_(path),
      options_(options),
      plan_(std::move(plan)),
      process_(getpid()),
      asynchronous_(options.control != nullptr && options.control->asynchronous != 0) {
  options.cuda_plan = plan_.get();
  auto source = ACTUON_INIT(actuon_source);
  source.path = path.c_str();
  auto needed = ACTUON_INIT(actuon_memory);
  checked(actuon_measure, &source, &options, &needed);

  memory_ = map_memory(needed.host);
  options.memory = memory_.data();
  options.memory_bytes = memory_.size();
  try {
    checked(actuon_model_open, &source, &options, &model_);
    checked(actuon_policy_open, model_, &policy_);
  } catch (...) {
    close();
    throw;
  }
}

void Session::close() {
  if (getpid() != process_) {
    return;
  }
  const std::scoped_lock lock(mutex_, watching_mutex_);
  actuon_model_close(model_);
  recording_.close();
  if (!memory_.empty()) {
    munmap(memory_.data(), memory_.size());
  }
  memory_ = {};
  model_ = nullptr;
  policy_ = nullptr;
}

const actuon_model* Session::model() {
  const auto turn = take_turn(mutex_);
  return model_;
}

std::string Session::record(const char* path, std::size_t chunks) {
  const auto turn = take_turn(mutex_);
  std::size_t bytes = 0;
  checked(actuon_recording_bytes, model_, chunks, &bytes);
  if (const Status status = recording_.create(path, bytes); !status.ok()) {
    throw Failure(status.message());
  }
  checked(actuon_record, policy_, recording_.bytes().data(), bytes, 0U);
  return recording_.kept_as();
}

void Session::reset(std::uint64_t seed, const char* task) {
  const auto turn = take_turn(mutex_);
  checked(actuon_reset, policy_, seed, task);
  tick_ = 0;
}

void Session::set_task(const char* task) {
  const auto turn = take_turn(mutex_);
  checked(actuon_set_task, policy_, task);
}

void Session::step(const actuon_observation& observation, std::span<float> action) {
  const auto turn = take_turn(mutex_);
  if (asynchronous_) {
    throw Failure("an asynchronous tick may have no action, so call step_at in place of step");
  }
  checked(actuon_step, policy_, &observation, tick_, monotonic_ns(), action.data(), action.size(),
          nullptr);
  ++tick_;
}

actuon_step_result Session::step_at(const actuon_observation& observation, std::uint64_t tick,
                                    std::optional<std::int64_t> now_ns, std::span<float> action) {
  const auto turn = take_turn(mutex_);
  auto result = ACTUON_INIT(actuon_step_result);
  checked(actuon_step, policy_, &observation, tick, now_ns.value_or(monotonic_ns()), action.data(),
          action.size(), &result);
  tick_ = tick + 1;
  return result;
}

actuon_freshness Session::sample(std::optional<std::int64_t> now_ns, std::span<float> action) {
  const auto turn = take_turn(watching_mutex_);
  actuon_freshness freshness = ACTUON_NONE;
  checked(actuon_sample, policy_, now_ns.value_or(monotonic_ns()), action.data(), action.size(),
          &freshness);
  return freshness;
}

actuon_counters Session::counters() {
  const auto turn = take_turn(watching_mutex_);
  auto counters = ACTUON_INIT(actuon_counters);
  checked(actuon_read_counters, policy_, &counters);
  return counters;
}

void Session::predict_chunk(const actuon_observation& observation, const actuon_guidance* guidance,
                            std::span<float> chunk) {
  const auto turn = take_turn(mutex_);
  checked(actuon_predict_chunk, policy_, &observation, guidance, chunk.data(), chunk.size());
}

actuon_test_report Session::verify(bool closing) {
  std::string content_id;
  {
    const auto turn = take_turn(mutex_);
    auto info = ACTUON_INIT(actuon_model_info);
    checked(actuon_model_describe, model_, &info);
    content_id = info.content_id;
  }
  if (closing) {
    close();
  }
  auto expected = ACTUON_INIT(actuon_expectation);
  expected.content_id = content_id.c_str();
  actuon_options options = options_;
  options.expected = &expected;
  options.control = nullptr;
  options.flags |= ACTUON_KEEP_TEST_CASES;

  const Session tester(path_, options, plan_);
  auto report = ACTUON_INIT(actuon_test_report);
  checked(actuon_self_test, tester.policy_, &report);
  return report;
}

std::unique_lock<std::mutex> Session::take_turn(std::mutex& mutex) {
  // This comes before the lock, which a thread that the child does not have may hold for ever.
  if (getpid() != process_) {
    throw Failure("the policy was opened before fork(); open a new one in this process");
  }
  std::unique_lock turn(mutex);
  if (policy_ == nullptr) {
    throw Failure("the policy is closed");
  }
  return turn;
}

}  // namespace actuon::python

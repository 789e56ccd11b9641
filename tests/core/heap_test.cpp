// Counts every call into the allocator, on every thread, while the demo policy runs.
#include <actuon.h>
#include <dlfcn.h>
#include <doctest/doctest.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <string>
#include <vector>

#include "tests/core/instructed_bundle.h"
#include "tests/vgpu/control.h"
#include "tools/heap/heap.h"

namespace {

std::atomic<long> heap_calls = 0;
decltype(&actuon_vgpu_inside_driver) inside_driver = nullptr;

void count_call(void* /*caller*/) {
  if (inside_driver == nullptr || inside_driver() == 0) {
    ++heap_calls;
  }
}

[[maybe_unused]] const bool kObserving = (actuon::heap::observe(count_call), true);

/// The demo bundle, open, with an observation for it.
class Demo {
 public:
  Demo(const actuon_backend* backend, std::uint32_t threads,
       const actuon_control* control = nullptr) {
    actuon_source source = ACTUON_INIT(actuon_source);
    source.path = ACTUON_DEMO_BUNDLE;
    actuon_options options = ACTUON_INIT(actuon_options);
    options.backend = backend;
    options.threads = threads;
    options.control = control;
    options.flags = ACTUON_KEEP_TEST_CASES;
    options.timeout_ns = 600'000'000'000;  // The virtual GPU is slow.
    actuon_memory needed = ACTUON_INIT(actuon_memory);
    require(actuon_measure(&source, &options, &needed, &error_));
    memory_.resize(needed.host);
    options.memory = memory_.data();
    options.memory_bytes = memory_.size();
    require(actuon_model_open(&source, &options, &model_, &error_));
    require(actuon_policy_open(model_, &policy_, &error_));
    require(actuon_model_describe(model_, &info_, &error_));
    actions_.resize(info_.chunk_length * info_.joint_count);
    make_observation();
    std::size_t bytes = 0;
    require(actuon_recording_bytes(model_, 2, &bytes, &error_));
    ring_.resize(bytes);
  }
  Demo(const Demo&) = delete;
  Demo& operator=(const Demo&) = delete;
  ~Demo() { actuon_model_close(model_); }

  /// Makes every kind of call that a control loop might, and says whether each ended as it should.
  bool exercise() {
    bool well = actuon_self_test(policy_, nullptr, &error_) == ACTUON_OK &&
                actuon_reset(policy_, 1, nullptr, &error_) == ACTUON_OK;
    for (std::uint64_t tick = 0; tick <= 2 * info_.actions_per_chunk; ++tick) {
      well = well && step(tick) == ACTUON_OK;
    }
    std::size_t count = 0;
    actuon_counters counters = ACTUON_INIT(actuon_counters);
    well = well && step(0) == ACTUON_INVALID_ARGUMENT &&
           actuon_read_counters(policy_, &counters, &error_) == ACTUON_OK &&
           actuon_read_remaining(policy_, actions_.data(), actions_.size(), &count, &error_) ==
               ACTUON_OK &&
           actuon_predict_chunk(policy_, &observation_, nullptr, actions_.data(), actions_.size(),
                                &error_) == ACTUON_OK;
    return well;
  }

  /// The same in asynchronous mode, with a recording, until a few chunks have been handed over.
  bool exercise_asynchronously() {
    bool well = actuon_record(policy_, ring_.data(), ring_.size(), 0, &error_) == ACTUON_OK &&
                actuon_reset(policy_, 1, nullptr, &error_) == ACTUON_OK;
    actuon_step_result result = ACTUON_INIT(actuon_step_result);
    actuon_counters counters = ACTUON_INIT(actuon_counters);
    actuon_freshness freshness = ACTUON_NONE;
    for (std::uint64_t tick = 0; well && (counters.chunks < 4 || counters.actions == 0); ++tick) {
      const std::uint64_t finished = counters.chunks;
      well = step(tick, &result) == ACTUON_OK &&
             actuon_sample(policy_, 0, actions_.data(), actions_.size(), &freshness, &error_) ==
                 ACTUON_OK;
      do {
        ::usleep(1000);
        well = well && actuon_read_counters(policy_, &counters, &error_) == ACTUON_OK;
      } while (well && result.started_chunk != 0 && counters.chunks == finished);
    }
    return well;
  }

  const std::vector<float>& last_chunk() const { return actions_; }

 private:
  void require(actuon_status status) const {
    REQUIRE_MESSAGE(status == ACTUON_OK, std::string(error_.message));
  }

  actuon_status step(std::uint64_t tick, actuon_step_result* result = nullptr) {
    return actuon_step(policy_, &observation_, tick, 0, actions_.data(), actions_.size(), result,
                       &error_);
  }

  void make_observation() {
    for (std::size_t index = 0; index < info_.input_count; ++index) {
      actuon_feature input = ACTUON_INIT(actuon_feature);
      require(actuon_model_input(model_, index, &input, &error_));
      actuon_value& value = values_.emplace_back(actuon_value{sizeof(actuon_value), index});
      if (input.kind == ACTUON_IMAGE) {
        pixels_.assign(input.shape[0] * input.shape[1] * input.shape[2], 100);
        image_.format = input.format;
        image_.height = input.shape[0];
        image_.width = input.shape[1];
        image_.planes[0] = pixels_.data();
        value.image = &image_;
      } else {
        state_.assign(input.shape[0], 0.25f);
        value.values = state_.data();
        value.value_count = state_.size();
      }
    }
    observation_.values = values_.data();
    observation_.value_count = values_.size();
  }

  std::vector<std::byte> memory_;
  std::vector<std::byte> ring_;
  actuon_model* model_ = nullptr;
  actuon_policy* policy_ = nullptr;
  actuon_error error_{};
  actuon_model_info info_ = ACTUON_INIT(actuon_model_info);
  std::vector<std::uint8_t> pixels_;
  std::vector<float> state_;
  std::vector<float> actions_;
  actuon_image image_ = ACTUON_INIT(actuon_image);
  std::vector<actuon_value> values_;
  actuon_observation observation_ = ACTUON_INIT(actuon_observation);
};

/// Gives the last chunk, for comparing bits.
std::vector<float> check_no_heap_calls(const actuon_backend* backend, std::uint32_t threads) {
  Demo demo(backend, threads);
  const long before = heap_calls;
  const bool well = demo.exercise();
  const long calls = heap_calls - before;
  CHECK(well);
  CHECK(calls == 0);
  return demo.last_chunk();
}

TEST_CASE("the count sees the heap calls of other libraries") {
  const long before = heap_calls;
  ::operator delete(::operator new(1000));
  const long calls = heap_calls - before;
  CHECK(calls == 2);
}

TEST_CASE("an open policy makes no heap call on the reference backend") {
  check_no_heap_calls(actuon_backend_reference(), 1);
}

TEST_CASE("an open policy makes no heap call on the CPU, and gives the same bits on any threads") {
  const std::vector<float> chunk = check_no_heap_calls(actuon_backend_cpu(), 1);
  for (const std::uint32_t threads : {1, 2, 5}) {
    CHECK(check_no_heap_calls(actuon_backend_cpu(), threads) == chunk);
  }
}

TEST_CASE("a worker, guards, samples, counters and a recording make no heap call") {
  const float max_change = 0.01f;
  actuon_guards guards = ACTUON_INIT(actuon_guards);
  guards.max_change = &max_change;
  guards.max_change_count = ACTUON_EVERY_JOINT;
  const actuon_joint_kind kind = ACTUON_JOINT_POSITION;
  actuon_control control = ACTUON_INIT(actuon_control);
  control.asynchronous = 1;
  control.tick_ns = 1'000'000;
  control.joint_kinds = &kind;
  control.joint_kind_count = ACTUON_EVERY_JOINT;
  control.guards = &guards;

  Demo demo(actuon_backend_cpu(), 2, &control);
  const long before = heap_calls;
  const bool well = demo.exercise_asynchronously();
  const long calls = heap_calls - before;
  CHECK(well);
  CHECK(calls == 0);
}

TEST_CASE("tasks, prompts and guidance make no heap call") {
  for (const bool holds_state : {false, true}) {
    actuon_control control = ACTUON_INIT(actuon_control);
    control.asynchronous = 1;
    actuon::testing::ToyFirmware toy(actuon::testing::Instructed(holds_state).bytes());
    toy.options.backend = actuon_backend_cpu();
    toy.options.control = &control;
    toy.options.flags = ACTUON_KEEP_TEST_CASES;
    REQUIRE(toy.open() == ACTUON_OK);
    std::vector<std::byte> ring(1 << 16);
    actuon_counters counters = ACTUON_INIT(actuon_counters);

    const long before = heap_calls;
    bool well = actuon_self_test(toy.policy, nullptr, nullptr) == ACTUON_OK &&
                actuon_record(toy.policy, ring.data(), ring.size(), 0, nullptr) == ACTUON_OK &&
                actuon_set_task(toy.policy, "too long", nullptr) == ACTUON_INVALID_ARGUMENT;
    for (std::uint64_t tick = 0; well && counters.actions < 12; ++tick) {
      well = actuon_set_task(toy.policy, tick % 3 == 0 ? "ab" : "c", nullptr) == ACTUON_OK &&
             toy.step(tick) == ACTUON_OK &&
             actuon_read_counters(toy.policy, &counters, nullptr) == ACTUON_OK;
      ::usleep(1000);
    }
    const long calls = heap_calls - before;
    CHECK(well);
    CHECK(calls == 0);
  }
}

TEST_CASE("an open policy makes no heap call of its own on CUDA, and repeats its bits" *
          doctest::skip(!ACTUON_HAVE_VIRTUAL_GPU)) {
  void* driver = ::dlopen("libcuda.so.1", RTLD_NOW);
  REQUIRE(driver != nullptr);
  void* symbol = ::dlsym(driver, "actuon_vgpu_inside_driver");
  REQUIRE(symbol != nullptr);
  inside_driver = reinterpret_cast<decltype(inside_driver)>(symbol);
  const std::vector<float> chunk = check_no_heap_calls(actuon_backend_cuda(), 1);
  CHECK(check_no_heap_calls(actuon_backend_cuda(), 1) == chunk);
}

}  // namespace

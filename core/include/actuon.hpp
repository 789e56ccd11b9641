// Owners for the handles of actuon.h, whose contracts all hold here. It needs C++17, and uses no
// exception, no heap and nothing of the C++ library that must be linked. `get()` gives a handle for
// the rest of the C API.
#ifndef ACTUON_HPP
#define ACTUON_HPP

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>

#include "actuon.h"

namespace actuon {
inline namespace v1 {

/// Success, or a status and its cause.
class [[nodiscard]] Status {
 public:
  /// Calls a function of the C API, and supplies its last parameter, the error.
  template <typename Function, typename... Arguments>
  static Status of(Function function, Arguments... arguments) {
    Status status;
    status.code_ = function(arguments..., &status.error_);
    return status;
  }

  Status() { error_.message[0] = '\0'; }

  bool ok() const { return code_ == ACTUON_OK; }
  actuon_status code() const { return code_; }
  const char* message() const { return error_.message; }

 private:
  actuon_status code_ = ACTUON_OK;
  actuon_error error_;
};

/// A struct of the C API with its size set, and the rest zero.
template <typename Struct>
Struct init() {
  return ACTUON_INIT(Struct);
}

inline actuon_source from_file(const char* path) {
  return {sizeof(actuon_source), path, nullptr, 0};
}

inline actuon_source from_memory(const void* data, std::size_t bytes) {
  return {sizeof(actuon_source), nullptr, data, bytes};
}

inline actuon_value image_value(std::size_t input, const actuon_image& image) {
  return {sizeof(actuon_value), input, &image, nullptr, 0};
}
actuon_value image_value(std::size_t input, const actuon_image&& temporary) = delete;

/// `Floats` here and below is an array, or anything else with `data()` and `size()`.
template <typename Floats>
actuon_value vector_value(std::size_t input, Floats& floats) {
  return {sizeof(actuon_value), input, nullptr, std::data(floats), std::size(floats)};
}

template <typename Values>
actuon_observation observation_of(Values& values, std::int64_t capture_time_ns = 0) {
  return {sizeof(actuon_observation),
          std::data(values),
          std::size(values),
          nullptr,
          0,
          capture_time_ns};
}

inline Status measure(const actuon_source& source, const actuon_options& options,
                      actuon_memory& needed) {
  needed = init<actuon_memory>();
  return Status::of(actuon_measure, &source, &options, &needed);
}

/// Its memory must outlive it, and it must outlive its policies: declare the three in that order.
class Model {
 public:
  /// Closes the model that it held.
  Status open(const actuon_source& source, const actuon_options& options) {
    close();
    actuon_model* opened = nullptr;
    const Status status = Status::of(actuon_model_open, &source, &options, &opened);
    handle_.reset(opened);
    return status;
  }
  void close() { handle_.reset(); }
  actuon_model* get() const { return handle_.get(); }

  Status describe(actuon_model_info& info) const {
    info = init<actuon_model_info>();
    return Status::of(actuon_model_describe, get(), &info);
  }
  Status find_input(const char* name, std::size_t& index) const {
    return Status::of(actuon_model_find_input, get(), name, &index);
  }
  Status element_name(std::size_t input, std::size_t element, const char*& name) const {
    return Status::of(actuon_model_element_name, get(), input, element, &name);
  }
  /// `Names` holds `const char*`, and `Places` as many `std::size_t`.
  template <typename Names, typename Places>
  Status map_joints(const Names& names, Places& places) const {
    return Status::of(actuon_model_map_joints, get(), std::data(names), std::size(names),
                      room_for(names, places));
  }
  template <typename Names, typename Places>
  Status map_elements(std::size_t input, const Names& names, Places& places) const {
    return Status::of(actuon_model_map_elements, get(), input, std::data(names), std::size(names),
                      room_for(names, places));
  }
  Status lock_memory() const { return Status::of(actuon_lock_memory, get()); }

 private:
  /// Null, which the C API refuses, if there are too few places.
  template <typename Names, typename Places>
  static std::size_t* room_for(const Names& names, Places& places) {
    return std::size(places) >= std::size(names) ? std::data(places) : nullptr;
  }

  struct Close {
    void operator()(actuon_model* model) const { actuon_model_close(model); }
  };
  std::unique_ptr<actuon_model, Close> handle_;
};

class Policy {
 public:
  /// Closes the policy that it held.
  Status open(const Model& model) {
    close();
    actuon_policy* opened = nullptr;
    const Status status = Status::of(actuon_policy_open, model.get(), &opened);
    handle_.reset(opened);
    return status;
  }
  void close() { handle_.reset(); }
  actuon_policy* get() const { return handle_.get(); }

  Status self_test() { return Status::of(actuon_self_test, get(), nullptr); }
  Status reset(std::uint64_t seed, const char* task = nullptr) {
    return Status::of(actuon_reset, get(), seed, task);
  }
  Status set_task(const char* task) { return Status::of(actuon_set_task, get(), task); }

  /// Move only if it succeeds and `result.freshness` is not ACTUON_NONE.
  template <typename Floats>
  Status step(const actuon_observation& observation, std::uint64_t tick, std::int64_t now_ns,
              Floats& action, actuon_step_result& result) {
    result = init<actuon_step_result>();
    return Status::of(actuon_step, get(), &observation, tick, now_ns, std::data(action),
                      std::size(action), &result);
  }

  template <typename Floats>
  Status sample(std::int64_t now_ns, Floats& action, actuon_freshness& freshness) {
    freshness = ACTUON_NONE;
    return Status::of(actuon_sample, get(), now_ns, std::data(action), std::size(action),
                      &freshness);
  }

  template <typename Floats>
  Status predict_chunk(const actuon_observation& observation, Floats& chunk,
                       const actuon_guidance* guidance = nullptr) {
    return Status::of(actuon_predict_chunk, get(), &observation, guidance, std::data(chunk),
                      std::size(chunk));
  }

  Status read_counters(actuon_counters& counters) const {
    counters = init<actuon_counters>();
    return Status::of(actuon_read_counters, get(), &counters);
  }

 private:
  struct Close {
    void operator()(actuon_policy* policy) const { actuon_policy_close(policy); }
  };
  std::unique_ptr<actuon_policy, Close> handle_;
};

}  // namespace v1
}  // namespace actuon

#endif

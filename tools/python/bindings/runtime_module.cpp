// actuon._runtime: the C API for actuon.Policy, which checks every argument before it comes here.
// tools/python/actuon/_runtime.pyi states the contract.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <cstring>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "actuon.h"
#include "core/settings/settings.h"
#include "tools/frame.h"
#include "tools/python/bindings/control_options.h"
#include "tools/python/bindings/session.h"

namespace actuon::python {
namespace {

namespace nb = nanobind;

using Input = nb::ndarray<nb::ro, nb::device::cpu>;
using Floats = nb::ndarray<const float, nb::c_contig, nb::device::cpu>;
using Output = nb::ndarray<float, nb::c_contig, nb::device::cpu>;

/// Releases the GIL for its lifetime.
///
/// Before 3.14, Python ends a daemon thread that asks for the GIL during shutdown by unwinding its
/// stack, which through nanobind's own guard aborts the process. This one parks the thread instead.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      for (;;) {
        pause();
      }
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

using WithoutGil = nb::call_guard<ReleasedGil>;

/// A path or a message that was cut short need not be valid UTF-8.
nb::object to_text(const char* bytes) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes, std::strlen(bytes), "backslashreplace");
  if (text == nullptr) {
    throw nb::python_error();
  }
  return nb::steal(text);
}

void translate(const std::exception_ptr& exception, void* error_class) {
  try {
    std::rethrow_exception(exception);
  } catch (const Failure& failure) {
    PyErr_SetObject(static_cast<PyObject*>(error_class), to_text(failure.what()).ptr());
  }
}

const actuon_backend* find_backend(const std::string& name) {
  for (const auto get : {actuon_backend_cuda, actuon_backend_cpu, actuon_backend_reference}) {
    if (name == actuon_backend_name(get())) {
      return get();
    }
  }
  throw Failure("there is no backend named " + name);
}

void probe(const std::string& backend) {
  checked(actuon_backend_probe, find_backend(backend), 0U);
}

/// Null if there is none to use.
std::shared_ptr<const actuon_plan> plan_for(const actuon_backend* backend,
                                            const std::string& path) {
  const actuon_plan* plan = nullptr;
  if (backend == actuon_backend_cuda() && !path.empty()) {
    checked(actuon_plan_read, path.c_str(), &plan);
  }
  return {plan, actuon_plan_free};
}

void make_cuda_options(CudaOptions* self, bool tf32, bool libraries, bool overlap,
                       std::optional<std::uint64_t> workspace_bytes, const nb::bytes& plan,
                       bool ignore_stale_plan) {
  new (self)
      CudaOptions{tf32, libraries, overlap, workspace_bytes, plan.c_str(), ignore_stale_plan};
}

void open_session(Session* self, const nb::bytes& path, const std::string& backend,
                  std::uint32_t threads, std::int64_t timeout_ns, const CudaOptions& cuda,
                  const Control* control) {
  const std::string file(path.c_str());
  const ReleasedGil released;
  auto options = ACTUON_INIT(actuon_options);
  options.backend = find_backend(backend);
  options.threads = threads;
  options.timeout_ns = timeout_ns;
  cuda.apply_to(options);
  options.control = control != nullptr ? control->options.get() : nullptr;
  new (self) Session(file, options, plan_for(options.backend, cuda.plan));
}

template <typename Getter>
nb::list describe_features(const actuon_model* model, Getter getter, std::size_t count) {
  nb::list features;
  for (std::size_t index = 0; index < count; ++index) {
    auto feature = ACTUON_INIT(actuon_feature);
    checked(getter, model, index, &feature);
    const std::vector<std::int64_t> shape(feature.shape, feature.shape + feature.rank);
    features.append(nb::make_tuple(to_text(feature.name), shape, static_cast<int>(feature.dtype),
                                   static_cast<int>(feature.format)));
  }
  return features;
}

/// For each input, the names of its elements, or none.
nb::list describe_element_names(const actuon_model* model, std::size_t count) {
  nb::list inputs;
  for (std::size_t index = 0; index < count; ++index) {
    auto input = ACTUON_INIT(actuon_feature);
    checked(actuon_model_input, model, index, &input);
    nb::list names;
    for (std::int64_t element = 0; input.rank == 1 && element < input.shape[0]; ++element) {
      const char* name = nullptr;
      checked(actuon_model_element_name, model, index, element, &name);
      if (*name == '\0') {
        break;
      }
      names.append(to_text(name));
    }
    inputs.append(names);
  }
  return inputs;
}

nb::list describe_joints(const actuon_model* model, std::size_t count) {
  nb::list joints;
  for (std::size_t index = 0; index < count; ++index) {
    auto joint = ACTUON_INIT(actuon_joint);
    checked(actuon_model_joint, model, index, &joint);
    joints.append(nb::make_tuple(to_text(joint.name), to_text(joint.unit),
                                 static_cast<int>(joint.kind), joint.minimum, joint.maximum,
                                 joint.spread));
  }
  return joints;
}

nb::list describe_draws(const actuon_model* model, std::size_t count) {
  nb::list draws;
  for (std::size_t index = 0; index < count; ++index) {
    auto draw = ACTUON_INIT(actuon_draw_info);
    checked(actuon_model_draw, model, index, &draw);
    const std::vector<std::int64_t> shape(draw.shape, draw.shape + draw.rank);
    draws.append(nb::make_tuple(static_cast<int>(draw.distribution), shape, draw.bound));
  }
  return draws;
}

nb::dict describe_metadata(const actuon_model* model, std::size_t count) {
  nb::dict metadata;
  for (std::size_t index = 0; index < count; ++index) {
    const char* key = nullptr;
    const char* value = nullptr;
    checked(actuon_model_metadata, model, index, &key, &value);
    metadata[to_text(key)] = to_text(value);
  }
  return metadata;
}

nb::list describe_candidates(const actuon_model* model, std::size_t count) {
  nb::list candidates;
  for (std::size_t step = 0; step < count; ++step) {
    const char* candidate = nullptr;
    checked(actuon_model_served_by, model, step, &candidate);
    candidates.append(to_text(candidate));
  }
  return candidates;
}

nb::dict describe(Session& session) {
  const actuon_model* model = session.model();
  auto info = ACTUON_INIT(actuon_model_info);
  checked(actuon_model_describe, model, &info);

  nb::dict description;
  description["policy_type"] = to_text(info.policy);
  description["content_id"] = to_text(info.content_id);
  description["robot_type"] = to_text(info.robot_type);
  description["device"] = to_text(info.device);
  description["frame_rate"] = info.frame_rate;
  description["chunk_length"] = info.chunk_length;
  description["actions_per_chunk"] = info.actions_per_chunk;
  description["inputs"] = describe_features(model, actuon_model_input, info.input_count);
  description["element_names"] = describe_element_names(model, info.input_count);
  description["outputs"] = describe_features(model, actuon_model_output, info.output_count);
  description["joints"] = describe_joints(model, info.joint_count);
  description["history"] = info.history;
  description["draws"] = describe_draws(model, info.draw_count);
  description["metadata"] = describe_metadata(model, info.metadata_count);
  description["served_by"] = describe_candidates(model, info.step_count);
  description["plan_id"] = to_text(info.plan_id);
  description["plan_fallback"] = to_text(info.plan_fallback);
  description["library_fallback"] = to_text(info.library_fallback);
  description["reads_text"] = info.reads_text != 0;
  description["fixed_task"] = info.fixed_task != nullptr ? to_text(info.fixed_task) : nb::none();
  description["max_task_bytes"] = info.max_task_bytes;
  description["prompt_tokens"] = info.prompt_tokens;
  description["guidance"] = nb::make_tuple(static_cast<int>(info.guidance_schedule),
                                           info.guidance_horizon, info.max_guidance_weight);
  return description;
}

/// The C API's view of NumPy arrays, which must outlive it.
class Observation {
 public:
  Observation(const std::vector<Input>& inputs, const std::vector<int>& formats,
              const std::vector<Floats>& noise)
      : images_(inputs.size(), ACTUON_INIT(actuon_image)),
        values_(inputs.size(), ACTUON_INIT(actuon_value)),
        draws_(noise.size(), ACTUON_INIT(actuon_draw)) {
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      set_input(index, inputs[index], static_cast<actuon_pixel_format>(formats.at(index)));
    }
    for (std::size_t index = 0; index < noise.size(); ++index) {
      draws_[index].values = noise[index].data();
      draws_[index].value_count = noise[index].size();
    }
  }

  actuon_observation view() const {
    auto observation = ACTUON_INIT(actuon_observation);
    observation.values = values_.data();
    observation.value_count = values_.size();
    observation.draws = draws_.data();
    observation.draw_count = draws_.size();
    return observation;
  }

 private:
  void set_input(std::size_t index, const Input& array, actuon_pixel_format format) {
    actuon_value& value = values_[index];
    value.input = index;
    if (format == ACTUON_NO_PIXELS) {
      value.values = static_cast<const float*>(array.data());
      value.value_count = array.size();
      return;
    }
    images_[index] = image_of_rows(format, array.shape_ptr()[0], array.shape_ptr()[1], array.data(),
                                   array.stride(0));
    value.image = &images_[index];
  }

  std::vector<actuon_image> images_;
  std::vector<actuon_value> values_;
  std::vector<actuon_draw> draws_;
};

nb::bytes record(Session& session, const nb::bytes& path, std::size_t chunks) {
  const std::string file(path.c_str());
  const std::string kept_as = [&] {
    const ReleasedGil released;
    return session.record(file.c_str(), chunks);
  }();
  return nb::bytes(kept_as.c_str());
}

void reset(Session& session, std::uint64_t seed, const std::optional<std::string>& task) {
  session.reset(seed, task ? task->c_str() : nullptr);
}

void step(Session& session, const std::vector<Input>& inputs, const std::vector<int>& formats,
          const std::vector<Floats>& noise, const Output& action) {
  session.step(Observation(inputs, formats, noise).view(), {action.data(), action.size()});
}

std::tuple<int, bool, bool, std::uint32_t, std::size_t> step_at(
    Session& session, std::uint64_t tick, std::optional<std::int64_t> now_ns,
    std::int64_t capture_time_ns, const std::vector<Input>& inputs, const std::vector<int>& formats,
    const std::vector<Floats>& noise, const Output& action) {
  const Observation observation(inputs, formats, noise);
  actuon_observation view = observation.view();
  view.capture_time_ns = capture_time_ns;
  const actuon_step_result result =
      session.step_at(view, tick, now_ns, {action.data(), action.size()});
  return {result.freshness, result.started_chunk != 0, result.handed_over != 0,
          result.clamped_joints, result.remaining};
}

int sample(Session& session, std::optional<std::int64_t> now_ns, const Output& action) {
  return session.sample(now_ns, {action.data(), action.size()});
}

std::vector<std::uint64_t> counters(Session& session) {
  const actuon_counters all = session.counters();
  return {all.actions,
          all.chunks,
          all.skipped_ticks,
          all.refusals,
          all.faults,
          all.deadline_misses,
          all.held_ticks,
          all.limit_clamps,
          all.change_clamps,
          all.stale_observations,
          all.max_hand_over_ticks,
          all.chunk_p50_ns,
          all.chunk_p90_ns,
          all.chunk_p99_ns,
          all.chunk_max_ns};
}

void predict_chunk(Session& session, const std::vector<Input>& inputs,
                   const std::vector<int>& formats, const std::vector<Floats>& noise,
                   const std::optional<Floats>& previous, std::uint64_t delay,
                   const Output& chunk) {
  auto guidance = ACTUON_INIT(actuon_guidance);
  guidance.delay = delay;
  if (previous) {
    guidance.previous = previous->data();
    guidance.previous_count = previous->size();
  }
  const bool guided = previous || delay != 0;
  session.predict_chunk(Observation(inputs, formats, noise).view(), guided ? &guidance : nullptr,
                        {chunk.data(), chunk.size()});
}

nb::tuple verify(Session& session, bool closing) {
  const actuon_test_report report = [&] {
    const ReleasedGil released;
    return session.verify(closing);
  }();
  return nb::make_tuple(report.cases, report.calls, report.max_error, report.tolerance);
}

void define(nb::module_& module) {
  // A policy that a daemon thread still holds at exit is no fault of the user's.
  nb::set_leak_warnings(false);
  nb::object error_class = nb::module_::import_("actuon._error").attr("Error");
  nb::register_exception_translator(translate, error_class.release().ptr());

  module.def("version", actuon_version);
  module.def("probe", probe, WithoutGil());
  nb::class_<CudaOptions>(module, "CudaOptions")
      .def("__init__", make_cuda_options, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg(), nb::arg());
  define_control(module);
  nb::class_<Session>(module, "Session")
      .def("__init__", open_session, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("describe", describe)
      .def("record", record)
      .def("reset", reset, nb::arg(), nb::arg().none(), WithoutGil())
      .def("set_task", &Session::set_task, WithoutGil())
      .def("step", step, WithoutGil())
      .def("step_at", step_at, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg(), nb::arg(), WithoutGil())
      .def("sample", sample, nb::arg().none(), nb::arg(), WithoutGil())
      .def("counters", counters, WithoutGil())
      .def("predict_chunk", predict_chunk, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg(), nb::arg(), WithoutGil())
      .def("verify", verify)
      .def("close", &Session::close, WithoutGil());
}

}  // namespace
}  // namespace actuon::python

NB_MODULE(_runtime, module) {  // NOLINT(performance-unnecessary-value-param)
  actuon::python::define(module);
}

// actuon._compiler, and the half of it that describes and writes what has been compiled. Its
// contract is in _compiler.pyi.
#include <limits>

#include "core/bundle/verify.h"
#include "core/include/actuon.h"
#include "tools/compiler/overflow.h"
#include "tools/python/bindings/compiler_binding.h"

namespace actuon::compiler::binding {
namespace {

using namespace nb::literals;

constexpr Names kJointKinds{"unknown", "position", "velocity"};
constexpr Names kCallKinds{"step", "predict_chunk"};
constexpr Names kPlaybacks{"queue", "ensemble"};
constexpr Names kGuidanceSchedules{"zeros", "ones", "linear", "exp"};

// Core's structs refer to memory that they do not own; these own it.
struct OwnedJoint {
  std::string name;
  std::string unit;
  Joint joint;
};
struct OwnedCall {
  CallKind kind;
  std::vector<std::uint32_t> inputs;
  std::vector<float> expected;
  std::vector<float> draws;
  std::optional<std::string> task;
  std::vector<float> previous;
  std::uint32_t delay;
  std::vector<float> hints;
};
struct OwnedCase {
  std::string name;
  float tolerance;
  std::vector<OwnedCall> calls;
  std::uint64_t seed;
};

std::vector<std::span<const std::byte>> spans_of(const std::vector<nb::bytes>& blobs) {
  std::vector<std::span<const std::byte>> spans;
  spans.reserve(blobs.size());
  for (const nb::bytes& blob : blobs) {
    spans.emplace_back(static_cast<const std::byte*>(blob.data()), blob.size());
  }
  return spans;
}

/// Null if there is none.
const char* task_of(const std::optional<std::string>& task) {
  if (task && task->find('\0') != std::string::npos) {
    throw Error("task: expected no NUL character, got one");
  }
  return task ? task->c_str() : nullptr;
}

void write_file(const Compiled& compiled, const std::string& path, const std::string& policy,
                const std::vector<OwnedJoint>& owned_joints, std::uint32_t actions_per_chunk,
                std::uint32_t actions_in_first_chunk, const std::string& playback,
                float ensemble_coefficient, const std::string& robot_type, float frame_rate,
                const std::vector<std::pair<std::string, std::string>>& owned_metadata,
                const std::vector<nb::bytes>& owned_blobs,
                const std::vector<OwnedCase>& owned_cases, const nb::bytes& owned_text,
                const std::optional<std::string>& fixed_task,
                const std::optional<GuidanceSettings>& guidance, bool strip) {
  if (guidance && !compiled.episode.guidance.present()) {
    throw Error("guidance: expected no settings for a program without guidance, got some");
  }
  std::vector<Joint> joints;
  for (const OwnedJoint& owned : owned_joints) {
    Joint& joint = joints.emplace_back(owned.joint);
    joint.name = owned.name.c_str();
    joint.unit = owned.unit.c_str();
  }
  std::vector<MetadataEntry> metadata;
  metadata.reserve(owned_metadata.size());
  for (const auto& [key, value] : owned_metadata) {
    metadata.push_back({key.c_str(), value.c_str()});
  }
  const std::vector<std::span<const std::byte>> blobs = spans_of(owned_blobs);
  std::deque<std::vector<TestCall>> calls;
  std::vector<TestCase> cases;
  for (const OwnedCase& owned : owned_cases) {
    calls.emplace_back();
    for (const OwnedCall& call : owned.calls) {
      calls.back().push_back({call.kind, call.inputs, call.expected, call.draws, task_of(call.task),
                              call.previous, call.delay, call.hints});
    }
    cases.push_back({owned.name.c_str(), owned.seed, owned.tolerance, calls.back()});
  }
  const Signature signature{.policy = policy.c_str(),
                            .robot_type = robot_type.c_str(),
                            .frame_rate = frame_rate,
                            .joints = joints,
                            .metadata = metadata,
                            .fixed_task = task_of(fixed_task),
                            .guidance = {.defaults = guidance.value_or(GuidanceSettings{})}};
  const Schedule schedule{.playback = parse<Playback>("playback", playback, kPlaybacks),
                          .actions_per_chunk = actions_per_chunk,
                          .ensemble_coefficient = ensemble_coefficient,
                          .actions_in_first_chunk = actions_in_first_chunk};
  const std::span text(static_cast<const std::byte*>(owned_text.data()), owned_text.size());
  const nb::gil_scoped_release release;
  check(write_compiled(compiled, signature, schedule, {blobs, cases}, path, text,
                       strip ? Stripping::Provenance : Stripping::None));
}

void bind_contents(nb::module_& module) {
  constexpr float kUnknown = std::numeric_limits<float>::quiet_NaN();
  nb::class_<OwnedJoint>(module, "Joint")
      .def(
          "__init__",
          [](OwnedJoint* self, const std::string& name, const std::string& unit,
             const std::string& kind, float minimum, float maximum, float spread) {
            const auto parsed = parse<JointKind>("joint kind", kind, kJointKinds);
            new (self) OwnedJoint{name, unit, {"", "", parsed, minimum, maximum, spread}};
          },
          "name"_a = "", "unit"_a = "", "kind"_a = "unknown", "minimum"_a = kUnknown,
          "maximum"_a = kUnknown, "spread"_a = 1.0F);
  nb::class_<OwnedCall>(module, "TestCall")
      .def(
          "__init__",
          [](OwnedCall* self, const std::string& kind, const std::vector<std::uint32_t>& inputs,
             const nb::ndarray<const float, nb::c_contig, nb::device::cpu>& expected,
             const std::vector<float>& draws, const std::optional<std::string>& task,
             const std::vector<float>& previous, std::uint32_t delay,
             const std::vector<float>& hints) {
            new (self) OwnedCall{parse<CallKind>("call kind", kind, kCallKinds),
                                 inputs,
                                 {expected.data(), expected.data() + expected.size()},
                                 draws,
                                 task,
                                 previous,
                                 delay,
                                 hints};
          },
          "kind"_a, "inputs"_a, "expected"_a, "draws"_a = nb::tuple(), "task"_a = nb::none(),
          "previous"_a = nb::tuple(), "delay"_a = 0, "hints"_a = nb::tuple());
  constexpr GuidanceSettings kGuidance;
  nb::class_<GuidanceSettings>(module, "GuidanceSettings")
      .def(
          "__init__",
          [](GuidanceSettings* self, const std::string& schedule, std::uint32_t horizon,
             float max_weight) {
            const GuidanceSettings settings{
                parse<GuidanceSchedule>("guidance schedule", schedule, kGuidanceSchedules), horizon,
                max_weight};
            check(verify_guidance(settings).within("guidance"));
            new (self) GuidanceSettings(settings);
          },
          "schedule"_a = "linear", "horizon"_a = kGuidance.horizon,
          "max_weight"_a = kGuidance.max_weight);
  nb::class_<OwnedCase>(module, "TestCase")
      .def(nb::init<std::string, float, std::vector<OwnedCall>, std::uint64_t>(), "name"_a,
           "tolerance"_a, "calls"_a, "seed"_a = 0);
}

struct StepSummary : Origin {
  LoweredStep step;
  const char* method;
};

std::vector<StepSummary> summarise_steps(const Compiled& compiled) {
  const Lowered& program = compiled.program;
  std::vector<StepSummary> steps;
  for (std::size_t index = 0; index < program.steps.size(); ++index) {
    steps.push_back(
        {program.provenance.steps[index], program.steps[index], program.method_of(index)});
  }
  return steps;
}

nb::list input_shapes(const StepSummary& summary) {
  nb::list shapes;
  for (const View& input : summary.step.inputs) {
    shapes.append(input.present() ? nb::object(tuple_of(input.shape)) : nb::none());
  }
  return shapes;
}

nb::list input_layouts(const StepSummary& summary) {
  nb::list layouts;
  for (const View& input : summary.step.inputs) {
    const nb::tuple layout =
        nb::make_tuple(name_of(input.type), input.offset, tuple_of(input.strides));
    layouts.append(input.present() ? nb::object(layout) : nb::none());
  }
  return layouts;
}

nb::dict constant_bytes(const Compiled& compiled) {
  std::array<std::size_t, kDTypeCount> totals{};
  for (const Buffer& buffer : compiled.program.buffers) {
    totals[static_cast<int>(buffer.type)] +=
        buffer.kind == BufferKind::Constant ? buffer.bytes() : 0;
  }
  nb::dict by_type;
  for (int type = 0; type < kDTypeCount; ++type) {
    if (totals[type] > 0) {
      by_type[name_of(static_cast<DType>(type))] = totals[type];
    }
  }
  return by_type;
}

void check_overflow(const Compiled& compiled, const std::vector<std::vector<nb::bytes>>& owned,
                    int threads, double timeout) {
  std::vector<Observation> observations;
  observations.reserve(owned.size());
  for (const std::vector<nb::bytes>& inputs : owned) {
    observations.push_back(spans_of(inputs));
  }
  const BackendSettings settings{.threads = threads,
                                 .timeout_ns = static_cast<std::int64_t>(timeout * 1e9)};
  const nb::gil_scoped_release release;
  check(check_activations(compiled.program, observations, backend_of(actuon_backend_cpu()),
                          settings));
}

void bind_compiled(nb::module_& module) {
  nb::class_<StepSummary>(module, "Step")
      .def_prop_ro("operator", [](const StepSummary& self) { return name_of(self.step.op); })
      .def_ro("method", &StepSummary::method)
      .def_prop_ro("input_shapes", input_shapes)
      .def_prop_ro("output_shape",
                   [](const StepSummary& self) { return tuple_of(self.step.output.shape); })
      .def_prop_ro("input_layouts", input_layouts)
      .def_prop_ro("output_dtype",
                   [](const StepSummary& self) { return name_of(self.step.output.type); })
      .def_ro("sources", &StepSummary::sources)
      .def_ro("passes", &StepSummary::passes);
  nb::class_<Compiled> compiled(module, "Compiled");
  bind_provenance(module, compiled);
  compiled.def_prop_ro("steps", summarise_steps, nb::rv_policy::move)
      .def_prop_ro("constant_bytes", constant_bytes)
      .def("check_overflow", check_overflow, "observations"_a, "threads"_a, "timeout"_a)
      .def("write", write_file, "path"_a, nb::kw_only(), "policy"_a, "joints"_a,
           "actions_per_chunk"_a, "actions_in_first_chunk"_a = 0, "playback"_a = "queue",
           "ensemble_coefficient"_a = 0.0F, "robot_type"_a = "", "frame_rate"_a = 0.0F,
           "metadata"_a = nb::tuple(), "blobs"_a = nb::tuple(), "cases"_a = nb::tuple(),
           "text"_a = nb::bytes(""), "fixed_task"_a = nb::none(), "guidance"_a = nb::none(),
           "strip"_a = false);
}

}  // namespace
}  // namespace actuon::compiler::binding

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind declares the parameter.
NB_MODULE(_compiler, module) {
  using namespace actuon::compiler::binding;
  const nanobind::exception<Error> error(module, "Error");
  bind_builder(module);
  bind_contents(module);
  bind_compiled(module);
  bind_text(module);
}

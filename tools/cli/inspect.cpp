// `actuon inspect`: a bundle's signature, the memory that it will take, and what a chunk costs.
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <functional>

#include "core/bundle/pixels.h"
#include "core/text/prompt.h"
#include "tools/cli/commands.h"
#include "tools/cli/figures.h"
#include "tools/cli/forecast.h"
#include "tools/cli/origins.h"
#include "tools/cli/text.h"

namespace actuon::cli {
namespace {

struct Inspection {
  const compiler::BundleContents& bundle;
  std::string content_id;
  const char* backend = "";
  std::uint32_t threads = 1;
  actuon_memory memory = ACTUON_INIT(actuon_memory);
  Cost chunk;
  std::optional<Prompt> prompt;
  bool lists_steps = false;
  std::vector<ListedStep> steps;
  std::vector<compiler::Source> sources;  ///< If it lists steps.
  std::optional<Session> session;         ///< Of the GPU that serves the steps, if one was asked.
  std::optional<Forecast> forecast;
};

const char* dtype_of(const Input& input) {
  return name_of(input.kind == InputKind::Image ? DType::U8 : DType::F32);
}

/// Empty for a vector.
const char* format_of(const Input& input) {
  switch (input.format) {
    case PixelFormat::Rgb8:
      return "rgb8";
    case PixelFormat::Bgr8:
      return "bgr8";
    case PixelFormat::Gray8:
      return "gray8";
    case PixelFormat::Yuyv:
      return "yuyv";
    case PixelFormat::Nv12:
      return "nv12";
    case PixelFormat::None:
      break;
  }
  return "";
}

/// Empty if unknown.
const char* kind_of(const Joint& joint) {
  switch (joint.kind) {
    case JointKind::Position:
      return "position";
    case JointKind::Velocity:
      return "velocity";
    case JointKind::Unknown:
      break;
  }
  return "";
}

const char* playback_of(const Schedule& schedule) {
  return schedule.playback == Playback::Ensemble ? "ensemble" : "queue";
}

const char* or_else(const char* text, const char* substitute) {
  return *text == '\0' ? substitute : text;
}

void print_joint(std::size_t index, const Joint& joint) {
  char range[64] = "range unknown";
  if (!std::isnan(joint.minimum) && !std::isnan(joint.maximum)) {
    std::snprintf(range, sizeof range, "trained from %.4g to %.4g", joint.minimum, joint.maximum);
  }
  print_row(("joint " + std::to_string(index)).c_str(), "%s, %s, %s, %s",
            or_else(joint.name, "name unknown"), or_else(kind_of(joint), "kind unknown"),
            or_else(joint.unit, "unit unknown"), range);
}

const char* distribution_of(const Draw& draw) {
  constexpr std::array<const char*, kDistributionCount> kNames{"uniform", "normal", "exponential",
                                                               "integer"};
  return kNames[static_cast<std::size_t>(draw.distribution)];
}

void print_episode(const Signature& signature) {
  for (const Input& input : signature.inputs) {
    if (input.history > 1) {
      print_row("history", "%s: %u ticks", input.name, input.history);
    }
  }
  if (!signature.draws.empty()) {
    print_row("draws", "%zu a chunk, of %zu values in all", signature.draws.size(),
              value_count(signature.draws));
  }
  for (const Carried& tensor : signature.carried) {
    print_row("carried", "%s", tensor.name);
  }
}

const char* schedule_of(const GuidanceSettings& settings) {
  return kGuidanceScheduleNames[static_cast<std::size_t>(settings.schedule)];
}

/// Empty if the prompt holds no state.
const char* state_of(const Prompt& prompt, const Signature& signature) {
  const std::optional<std::size_t> input = prompt.state_input();
  return input ? signature.inputs[*input].name : "";
}

void print_conditions(const Signature& signature, const std::optional<Prompt>& prompt) {
  if (signature.fixed_task != nullptr) {
    print_row("task", "fixed: %s", signature.fixed_task);
  } else if (prompt) {
    print_row("task", "any, of up to %zu bytes", prompt->max_task_bytes());
  }
  if (prompt) {
    const char* state = state_of(*prompt, signature);
    print_row("prompt", "up to %zu tokens, of a vocabulary of %zu%s%s", prompt->length(),
              prompt->vocabulary_size(), *state != '\0' ? "; it holds " : "", state);
  }
  if (signature.guidance.present()) {
    const GuidanceSettings& defaults = signature.guidance.defaults;
    print_row("guidance", "real-time chunking, %s over %u actions, with a weight of up to %g",
              schedule_of(defaults), defaults.horizon, defaults.max_weight);
  }
}

void print_input(const Input& input) {
  const bool is_image = input.kind == InputKind::Image;
  print_row("input", "%s: %s %s%s%s", input.name, dtype_of(input), text_of(input.shape).c_str(),
            is_image ? ", " : "", format_of(input));
  if (is_image) {
    print_row("  pixels", "%" PRId64 "x%" PRId64, input.shape[1],
              frame_height(input.format, input.shape[0]));
  }
  if (!input.names.empty()) {
    print_row("  elements", "%s", join(input.names, std::identity()).c_str());
  }
}

void print_signature(const Signature& signature) {
  print_row("robot", "%s", or_else(signature.robot_type, "unknown"));
  if (signature.frame_rate > 0) {
    print_row("frame rate", "%g Hz", signature.frame_rate);
  } else {
    print_row("frame rate", "unknown");
  }
  for (const Input& input : signature.inputs) {
    print_input(input);
  }
  print_episode(signature);
  print_row("output", "action: float32 [%u, %zu]", signature.chunk_length, signature.joints.size());
  for (std::size_t index = 0; index < signature.joints.size(); ++index) {
    print_joint(index, signature.joints[index]);
  }
  for (const char* reason : signature.checks.reasons) {
    print_row("no action if", "%s", reason);
  }
  for (const MetadataEntry& entry : signature.metadata) {
    print_row("metadata", "%s = %s", entry.key, entry.value);
  }
}

std::uint64_t weight_bytes(const compiler::BundleContents& bundle) {
  std::uint64_t bytes = 0;
  for (const Buffer& buffer : bundle.buffers) {
    bytes += buffer.kind == BufferKind::Constant ? buffer.bytes() : 0;
  }
  return bytes;
}

void print_cost(const char* label, const Cost& cost) {
  print_row(label, "%" PRIu64 " steps, %s, %s read and written", cost.steps,
            with_prefix(cost.flops, "FLOP").c_str(), with_prefix(cost.bytes, "B").c_str());
}

void print_text(const Inspection& inspection) {
  const compiler::BundleContents& bundle = inspection.bundle;
  print_row("policy", "%s", bundle.signature.policy);
  print_row("content id", "%s", inspection.content_id.c_str());
  print_signature(bundle.signature);
  print_conditions(bundle.signature, inspection.prompt);
  print_row("playback", "%s, %u of each chunk's actions before the next",
            playback_of(bundle.schedule), bundle.schedule.actions_per_chunk);
  if (bundle.schedule.actions_in_first_chunk != 0) {
    print_row("first chunk", "%u actions", bundle.schedule.actions_in_first_chunk);
  }
  print_row("test cases", "%zu", bundle.tests.cases.size());
  print_row("weights", "%s", with_prefix(weight_bytes(bundle), "B").c_str());
  print_cost("each chunk", inspection.chunk);
  for (const ScheduleEntry& entry : bundle.schedule.entries) {
    if (entry.repeats()) {
      print_row("", "with all %u runs of the method %s, which may stop sooner", entry.most_runs,
                bundle.methods[entry.method].name);
      print_cost("each run", cost_of(bundle.methods[entry.method]));
    }
  }
  if (const Cost cost = cost_of_prompt(bundle); cost.steps != 0) {
    print_cost("each new task", cost);
  }
  print_row("backend", "%s, %u thread%s", inspection.backend, inspection.threads,
            inspection.threads == 1 ? "" : "s");
  print_memory(inspection.memory);
  if (inspection.forecast) {
    inspection.forecast->print();
  }
  if (inspection.session) {
    print_row("device", "%s", inspection.session->info().device);
    if (const char* cause = inspection.session->info().library_fallback; *cause != '\0') {
      print_row("fallback", "%s", cause);
    }
  }
  if (inspection.lists_steps) {
    print_fates(inspection.sources);
    std::putchar('\n');
    for (std::size_t number = 0; number < inspection.steps.size(); ++number) {
      print_step(inspection.steps[number]);
      if (inspection.forecast) {
        inspection.forecast->print_step(number);
      }
    }
  }
}

Json json_of(const Input& input) {
  Json json;
  json.set("name", input.name);
  json.set("kind", input.kind == InputKind::Image ? "image" : "vector");
  json.set("dtype", dtype_of(input));
  json.set("shape", input.shape);
  json.set_or_null("format", format_of(input));
  const auto if_image = [&](std::int64_t pixels) {
    return input.kind == InputKind::Image ? std::optional<std::uint64_t>(pixels) : std::nullopt;
  };
  json.set("width", if_image(input.shape[1]));
  json.set("height", if_image(frame_height(input.format, input.shape[0])));
  if (input.names.empty()) {
    json.set_or_null("names", "");
  } else {
    json.set("names", std::vector<std::string>(input.names.begin(), input.names.end()));
  }
  json.set("history", input.history);
  return json;
}

Json json_of(const Carried& tensor) {
  Json json;
  json.set("name", tensor.name);
  return json;
}

Json json_of(const Draw& draw) {
  Json json;
  json.set("distribution", distribution_of(draw));
  json.set("shape", draw.shape);
  json.set("bound", draw.bound);
  return json;
}

Json json_of(const Joint& joint) {
  Json json;
  json.set_or_null("name", joint.name);
  json.set_or_null("kind", kind_of(joint));
  json.set_or_null("unit", joint.unit);
  json.set("minimum", joint.minimum);
  json.set("maximum", joint.maximum);
  json.set("spread", joint.spread);
  return json;
}

template <typename Items>
std::vector<Json> json_of_each(const Items& items) {
  std::vector<Json> objects;
  objects.reserve(items.size());
  for (const auto& item : items) {
    objects.push_back(json_of(item));
  }
  return objects;
}

void add_signature(Json& json, const Signature& signature) {
  json.set_or_null("robot_type", signature.robot_type);
  json.set("frame_rate", signature.frame_rate > 0 ? signature.frame_rate : std::nan(""));
  json.set("inputs", json_of_each(signature.inputs));
  json.set("draws", json_of_each(signature.draws));
  json.set("carried", json_of_each(signature.carried));

  Json action;
  action.set("name", "action");
  action.set("dtype", name_of(DType::F32));
  action.set("shape", Dims{signature.chunk_length, std::ssize(signature.joints)});
  json.set("outputs", std::span(&action, 1));
  json.set("joints", json_of_each(signature.joints));

  Json metadata;
  for (const MetadataEntry& entry : signature.metadata) {
    metadata.set(entry.key, entry.value);
  }
  json.set("metadata", metadata);
}

Json json_of(const Prompt& prompt, const Signature& signature) {
  Json json;
  json.set("tokens", prompt.length());
  json.set("vocabulary", prompt.vocabulary_size());
  json.set("max_task_bytes", prompt.max_task_bytes());
  json.set_or_null("state", state_of(prompt, signature));
  return json;
}

Json json_of(const GuidanceSettings& settings) {
  Json json;
  json.set("schedule", schedule_of(settings));
  json.set("horizon", settings.horizon);
  json.set("max_weight", settings.max_weight);
  return json;
}

void add_conditions(Json& json, const Signature& signature, const std::optional<Prompt>& prompt) {
  json.set("reads_text", prompt || signature.fixed_task != nullptr);
  for (const char* key : {"fixed_task", "prompt", "real_time_chunking"}) {
    json.set_or_null(key, "");
  }
  if (signature.fixed_task != nullptr) {
    json.set("fixed_task", signature.fixed_task);
  }
  if (prompt) {
    json.set("prompt", json_of(*prompt, signature));
  }
  if (signature.guidance.present()) {
    json.set("real_time_chunking", json_of(signature.guidance.defaults));
  }
}

std::vector<Json> json_of_repeated(const compiler::BundleContents& bundle) {
  std::vector<Json> repeated;
  for (const ScheduleEntry& entry : bundle.schedule.entries) {
    if (entry.repeats()) {
      const Cost cost = cost_of(bundle.methods[entry.method]);
      Json& json = repeated.emplace_back();
      json.set("method", bundle.methods[entry.method].name);
      json.set("most_runs", entry.most_runs);
      json.set("steps_per_run", cost.steps);
      json.set("flops_per_run", cost.flops);
      json.set("bytes_per_run", cost.bytes);
    }
  }
  return repeated;
}

void print_json(const Inspection& inspection) {
  const compiler::BundleContents& bundle = inspection.bundle;
  Json json;
  json.set("policy", bundle.signature.policy);
  json.set("content_id", inspection.content_id);
  add_signature(json, bundle.signature);
  add_conditions(json, bundle.signature, inspection.prompt);
  json.set("playback", playback_of(bundle.schedule));
  json.set("actions_per_chunk", bundle.schedule.actions_per_chunk);
  if (bundle.schedule.actions_in_first_chunk != 0) {
    json.set("actions_in_first_chunk", bundle.schedule.actions_in_first_chunk);
  }
  json.set("cases", bundle.tests.cases.size());
  json.set("weight_bytes", weight_bytes(bundle));
  json.set("steps_per_chunk", inspection.chunk.steps);
  json.set("flops_per_chunk", inspection.chunk.flops);
  json.set("bytes_per_chunk", inspection.chunk.bytes);
  json.set("repeated", json_of_repeated(bundle));
  const std::span<const char* const> reasons = bundle.signature.checks.reasons;
  json.set("checks", std::vector<std::string>(reasons.begin(), reasons.end()));
  const Cost task = cost_of_prompt(bundle);
  json.set("steps_per_task", task.steps);
  json.set("flops_per_task", task.flops);
  json.set("backend", inspection.backend);
  json.set("threads", inspection.threads);
  add_memory(json, inspection.memory);
  if (inspection.forecast) {
    inspection.forecast->add_to(json);
  }
  if (inspection.session) {
    json.set("device", inspection.session->info().device);
    json.set_or_null("library_fallback", inspection.session->info().library_fallback);
  }
  if (inspection.lists_steps) {
    std::vector<Json> steps = json_of_each(inspection.steps);
    for (std::size_t number = 0; inspection.forecast && number < steps.size(); ++number) {
      inspection.forecast->add_step_to(steps[number], number);
    }
    json.set("steps", steps);
    json.set("removed_sources", json_of_removed(inspection.sources));
  }
  json.print();
}

/// Only an open model knows who serves its steps. The rest is worth having without that.
Status ask_the_gpu(Invocation invocation, Inspection& inspection) {
  invocation.settings.backend = BackendChoice::Cuda;
  invocation.settings.memory_budget = {};
  Result<Session> session = Session::open(invocation);
  if (!session.ok()) {
    std::fprintf(stderr, "actuon: who serves each step is unknown: %s\n",
                 session.status().message());
    return ok();
  }
  return add_servers(inspection.session.emplace(std::move(session.value())), inspection.steps);
}

Result<Settings> settings_for(const Gpu* gpu, Settings settings) {
  if (gpu != nullptr) {
    if (settings.backend != BackendChoice::Auto && settings.backend != BackendChoice::Cuda) {
      return invalid_argument("--device %s is a GPU, so the backend must be cuda or auto",
                              gpu->name);
    }
    settings.backend = BackendChoice::Cuda;
  }
  return settings;
}

}  // namespace

Status inspect(const Invocation& invocation, const InspectOptions& options) {
  ACTUON_ASSIGN(compiler::BundleFile file,
                compiler::read_bundle(invocation.bundle, compiler::Constants::OnlyChecked));
  ACTUON_TRY(read_provenance(invocation, file));
  const Gpu* gpu = gpu_named(options.device);
  ACTUON_ASSIGN(const Settings settings, settings_for(gpu, invocation.settings));
  const actuon_source source = source_of(invocation.bundle);
  actuon_options opening = options_of(settings);
  const std::optional<ControlView> control(settings.control);
  opening.control = control ? &*control : nullptr;
  Inspection inspection{.bundle = file.contents,
                        .content_id = file.content_id,
                        .backend = actuon_backend_name(opening.backend),
                        .threads = opening.threads,
                        .chunk = cost_of_chunk(file.contents),
                        .lists_steps = options.steps};
  ACTUON_TRY(call(actuon_measure, &source, &opening, &inspection.memory));
  if (!file.contents.text.empty()) {
    ACTUON_ASSIGN(inspection.prompt, Prompt::verify(file.contents.text));
  }
  if (options.steps || gpu != nullptr) {
    ACTUON_ASSIGN(inspection.steps, list_steps(file.contents));
  }
  if (options.steps) {
    ACTUON_ASSIGN(compiler::Provenance provenance, provenance_of(file.contents));
    inspection.sources = std::move(provenance.sources);
  }
  if (gpu != nullptr) {
    ACTUON_ASSIGN(Forecast forecast, Forecast::make(*gpu, file.contents, settings.cuda,
                                                    inspection.memory, inspection.steps));
    inspection.forecast.emplace(std::move(forecast));
  } else if (options.steps && opening.backend == actuon_backend_cuda()) {
    ACTUON_TRY(ask_the_gpu(invocation, inspection));
  }
  (invocation.json ? print_json : print_text)(inspection);
  return ok();
}

}  // namespace actuon::cli

// `actuon inspect`: a bundle's signature, the memory that it will take, and what a chunk costs.
#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <functional>

#include "core/program/schema.h"
#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "tools/cli/session.h"
#include "tools/cli/text.h"
#include "tools/compiler/bundle_file.h"
#include "tools/compiler/provenance.h"

namespace actuon::cli {
namespace {

struct Cost {
  std::uint64_t steps = 0;
  std::uint64_t flops = 0;
  std::uint64_t bytes = 0;  // Read plus written.
};

struct ListedStep {
  const char* method;
  std::size_t index;
  const char* operator_name;
  std::vector<View> inputs;  // Those that are present.
  View output;
  Cost cost;
  std::vector<std::string> modules;
};

struct Inspection {
  const compiler::BundleContents& bundle;
  std::string content_id;
  const char* backend = "";
  std::uint32_t threads = 1;
  actuon_memory memory = ACTUON_INIT(actuon_memory);
  Cost chunk;
  std::optional<std::vector<ListedStep>> steps;
};

Cost cost_of(const Step& step) {
  Cost cost{1, count_flops(step.op, step.inputs, step.output), count_bytes(step.output)};
  for (const View& input : step.inputs) {
    cost.bytes += input.present() ? count_bytes(input) : 0;
  }
  return cost;
}

/// What runs on a tick that computes a chunk, leaving out what only an episode's first needs.
Cost cost_of_chunk(const compiler::BundleContents& bundle) {
  Cost total;
  for (const ScheduleEntry& entry : bundle.schedule.entries) {
    if (entry.trigger != Trigger::Tick && entry.trigger != Trigger::Chunk) {
      continue;
    }
    for (const Step& step : bundle.methods[entry.method].steps) {
      const Cost cost = cost_of(step);
      total = {total.steps + cost.steps, total.flops + cost.flops, total.bytes + cost.bytes};
    }
  }
  return total;
}

/// The distinct modules behind each step, in the order in which they were traced.
Status add_modules(std::span<const std::byte> section, std::span<ListedStep> steps) {
  ACTUON_ASSIGN(const auto provenance, compiler::decode_provenance(section, steps.size()));
  for (std::size_t index = 0; index < steps.size(); ++index) {
    std::vector<std::string>& modules = steps[index].modules;
    for (const compiler::SourceId source : provenance.steps[index].sources) {
      const std::string& module = provenance.sources[source].module;
      if (!module.empty() && std::find(modules.begin(), modules.end(), module) == modules.end()) {
        modules.push_back(module);
      }
    }
  }
  return ok();
}

Result<std::vector<ListedStep>> list_steps(const compiler::BundleContents& bundle) {
  std::vector<ListedStep> listed;
  for (const Method& method : bundle.methods) {
    for (std::size_t index = 0; index < method.steps.size(); ++index) {
      const Step& step = method.steps[index];
      std::vector<View> inputs;
      std::copy_if(step.inputs.begin(), step.inputs.end(), std::back_inserter(inputs),
                   [](const View& input) { return input.present(); });
      listed.push_back({method.name, index, name_of(step.op), inputs, step.output, cost_of(step)});
    }
  }
  if (!bundle.provenance.empty()) {
    ACTUON_TRY(add_modules(bundle.provenance, listed));
  }
  return listed;
}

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

void print_signature(const Signature& signature) {
  print_row("robot", "%s", or_else(signature.robot_type, "unknown"));
  if (signature.frame_rate > 0) {
    print_row("frame rate", "%g Hz", signature.frame_rate);
  } else {
    print_row("frame rate", "unknown");
  }
  for (const Input& input : signature.inputs) {
    print_row("input", "%s: %s %s%s%s", input.name, dtype_of(input), text_of(input.shape).c_str(),
              input.kind == InputKind::Image ? ", " : "", format_of(input));
  }
  print_row("output", "action: float32 [%u, %zu]", signature.chunk_length, signature.joints.size());
  for (std::size_t index = 0; index < signature.joints.size(); ++index) {
    print_joint(index, signature.joints[index]);
  }
  for (const MetadataEntry& entry : signature.metadata) {
    print_row("metadata", "%s = %s", entry.key, entry.value);
  }
}

void print_step(const ListedStep& step) {
  const auto shape_of = [](const View& view) -> std::string { return text_of(view.shape).c_str(); };
  std::printf("%s %-3zu %-11s %s -> %s; %s, %s\n", step.method, step.index, step.operator_name,
              join(step.inputs, shape_of).c_str(), shape_of(step.output).c_str(),
              with_prefix(step.cost.flops, "FLOP").c_str(),
              with_prefix(step.cost.bytes, "B").c_str());
  if (!step.modules.empty()) {
    std::printf("    from %s\n", join(step.modules, std::identity()).c_str());
  }
}

void print_text(const Inspection& inspection) {
  const compiler::BundleContents& bundle = inspection.bundle;
  print_row("policy", "%s", bundle.signature.policy);
  print_row("content id", "%s", inspection.content_id.c_str());
  print_signature(bundle.signature);
  print_row("playback", "%s, %u of each chunk's actions before the next",
            playback_of(bundle.schedule), bundle.schedule.actions_per_chunk);
  print_row("test cases", "%zu", bundle.tests.cases.size());
  print_row("each chunk", "%" PRIu64 " steps, %s, %s read and written", inspection.chunk.steps,
            with_prefix(inspection.chunk.flops, "FLOP").c_str(),
            with_prefix(inspection.chunk.bytes, "B").c_str());
  print_row("backend", "%s, %u thread%s", inspection.backend, inspection.threads,
            inspection.threads == 1 ? "" : "s");
  print_memory(inspection.memory);
  if (inspection.steps) {
    std::putchar('\n');
    std::for_each(inspection.steps->begin(), inspection.steps->end(), print_step);
  }
}

Json json_of(const Input& input) {
  Json json;
  json.set("name", input.name);
  json.set("kind", input.kind == InputKind::Image ? "image" : "vector");
  json.set("dtype", dtype_of(input));
  json.set("shape", input.shape);
  json.set_or_null("format", format_of(input));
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

Json json_of(const View& view) {
  Json json;
  json.set("dtype", name_of(view.type));
  json.set("shape", view.shape);
  return json;
}

Json json_of(const ListedStep& step);

template <typename Items>
std::vector<Json> json_of_each(const Items& items) {
  std::vector<Json> objects;
  objects.reserve(items.size());
  for (const auto& item : items) {
    objects.push_back(json_of(item));
  }
  return objects;
}

Json json_of(const ListedStep& step) {
  Json json;
  json.set("method", step.method);
  json.set("operator", step.operator_name);
  json.set("inputs", json_of_each(step.inputs));
  json.set("output", json_of(step.output));
  json.set("flops", step.cost.flops);
  json.set("bytes", step.cost.bytes);
  json.set("modules", step.modules);
  return json;
}

void add_signature(Json& json, const Signature& signature) {
  json.set_or_null("robot_type", signature.robot_type);
  json.set("frame_rate", signature.frame_rate > 0 ? signature.frame_rate : std::nan(""));
  json.set("inputs", json_of_each(signature.inputs));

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

void print_json(const Inspection& inspection) {
  const compiler::BundleContents& bundle = inspection.bundle;
  Json json;
  json.set("policy", bundle.signature.policy);
  json.set("content_id", inspection.content_id);
  add_signature(json, bundle.signature);
  json.set("playback", playback_of(bundle.schedule));
  json.set("actions_per_chunk", bundle.schedule.actions_per_chunk);
  json.set("cases", bundle.tests.cases.size());
  json.set("steps_per_chunk", inspection.chunk.steps);
  json.set("flops_per_chunk", inspection.chunk.flops);
  json.set("bytes_per_chunk", inspection.chunk.bytes);
  json.set("backend", inspection.backend);
  json.set("threads", inspection.threads);
  add_memory(json, inspection.memory);
  if (inspection.steps) {
    json.set("steps", json_of_each(*inspection.steps));
  }
  json.print();
}

}  // namespace

Status inspect(const Invocation& invocation, const InspectOptions& options) {
  ACTUON_ASSIGN(const compiler::BundleFile file, compiler::read_bundle(invocation.bundle));
  const actuon_source source = source_of(invocation.bundle);
  const actuon_options opening = options_of(invocation.settings);
  Inspection inspection{.bundle = file.contents,
                        .content_id = file.content_id,
                        .backend = actuon_backend_name(opening.backend),
                        .threads = opening.threads,
                        .chunk = cost_of_chunk(file.contents)};
  ACTUON_TRY(call(actuon_measure, &source, &opening, &inspection.memory));
  if (options.steps) {
    ACTUON_ASSIGN(inspection.steps, list_steps(file.contents));
  }
  (invocation.json ? print_json : print_text)(inspection);
  return ok();
}

}  // namespace actuon::cli

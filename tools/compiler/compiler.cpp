#include "tools/compiler/compiler.h"

#include <cinttypes>
#include <utility>

#include "core/bundle/names.h"
#include "tools/compiler/bundle_file.h"
#include "tools/compiler/constant_weights.h"
#include "tools/compiler/phases.h"

namespace actuon::compiler {
namespace {

/// The inputs that keep their values from one chunk to the next, until the task changes.
std::vector<NodeId> lasting_inputs(const Traced& traced) {
  const PromptInputs& prompt = traced.episode.prompt;
  if (!prompt.present() || traced.episode.prompt_changes_every_chunk) {
    return {};
  }
  return {traced.graph.inputs()[prompt.tokens], traced.graph.inputs()[prompt.mask]};
}

Status check_provenance(const Provenance& provenance) {
  std::vector<bool> listed(provenance.sources.size());
  for (const Origin& origin : provenance.steps) {
    for (const SourceId source : origin.sources) {
      listed[source] = true;
    }
  }
  for (std::size_t index = 0; index < listed.size(); ++index) {
    if (provenance.sources[index].fate == Fate::Step && !listed[index]) {
      return {Code::CheckFailed, "source node %s: expected it in a step, folded or dead, got none",
              provenance.sources[index].name.c_str()};
    }
  }
  return ok();
}

}  // namespace

Result<Compiled> compile(Traced traced) {
  return compile(std::move(traced), pipeline());
}

Result<Compiled> compile(Traced traced, std::span<const Pass> passes) {
  Graph& graph = traced.graph;
  const Node& output = graph[graph.order().back()];
  if (output.type != DType::F32 || output.shape.rank != 2) {
    return invalid_argument("chunk: expected float32 [chunk length, joints], got %s %s",
                            name_of(output.type), text_of(output.shape).c_str());
  }
  ACTUON_TRY(check_phases(graph));
  for (const Pass& pass : passes) {
    ACTUON_TRY(pass.run(graph));
  }
  ACTUON_TRY(check_phases(graph).within("after the passes"));
  Compiled compiled{lower(graph, lasting_inputs(traced)), std::move(traced.features),
                    std::move(traced.episode)};
  const std::vector<Step> steps = compiled.program.method_steps();
  ACTUON_TRY(verify_program(compiled.program, compiled.program.methods(steps)).status());
  ACTUON_TRY(check_provenance(compiled.program.provenance));
  return compiled;
}

Status write_compiled(const Compiled& compiled, Signature signature, Schedule schedule,
                      const TestCases& tests, const std::string& path,
                      std::span<const std::byte> text, Stripping stripping) {
  const Lowered& program = compiled.program;
  const Dims& chunk = program.output.shape;
  if (std::ssize(signature.joints) != chunk[1]) {
    return invalid_argument("joints: expected %" PRId64 " for a chunk of %s, got %zu", chunk[1],
                            text_of(chunk).c_str(), signature.joints.size());
  }
  const NameList joint_names(signature.joints);
  ACTUON_TRY(joint_names.known() ? check_distinct(joint_names).within("joints") : ok());
  std::vector<Input> inputs;
  std::vector<std::vector<const char*>> names(compiled.features.size());
  for (BufferId buffer = 0; buffer < compiled.features.size(); ++buffer) {
    const Feature& feature = compiled.features[buffer];
    names[buffer] = feature.name_pointers();
    inputs.push_back({feature.name.c_str(), feature.kind, feature.format, feature.shape, buffer,
                      feature.history, names[buffer]});
  }
  const Episode& episode = compiled.episode;
  if (episode.prompt.present() == text.empty()) {
    return invalid_argument("text: expected it with a prompt, and only then; got %zu bytes and %s",
                            text.size(), text.empty() ? "a prompt" : "no prompt");
  }
  std::vector<Carried> carried;
  for (const Episode::Tensor& tensor : episode.carried) {
    carried.push_back({tensor.name.c_str(), tensor.buffer, program.carried[carried.size()]});
  }
  signature.inputs = inputs;
  signature.draws = episode.draws;
  signature.key_buffer = episode.key;
  signature.draws_buffer = episode.supplied;
  signature.carried = carried;
  signature.prompt = episode.prompt;
  signature.guidance = {episode.guidance.previous, episode.guidance.weights,
                        episode.guidance.max_weight, signature.guidance.defaults};
  std::vector<const char*> reasons;
  reasons.reserve(episode.reasons.size());
  for (const std::string& reason : episode.reasons) {
    reasons.push_back(reason.c_str());
  }
  signature.checks = {program.failures, reasons};
  signature.hints_buffer = episode.hints;
  signature.chunk_length = static_cast<std::uint32_t>(chunk[0]);
  signature.chunk_buffer = program.output.buffer;

  const std::vector<Step> steps = program.method_steps();
  const std::vector<Method> methods = program.methods(steps);
  const std::vector<ScheduleEntry> entries = program.entries();
  schedule.entries = entries;

  const Bytes provenance =
      stripping == Stripping::None ? encode_provenance(program.provenance) : Bytes();
  BundleContents contents{program.buffers, methods, signature, schedule};
  ConstantWeights weights(program.constants);
  contents.weights = &weights;
  contents.tests = tests;
  contents.provenance = provenance;
  contents.text = text;
  return write_bundle(contents, path);
}

}  // namespace actuon::compiler

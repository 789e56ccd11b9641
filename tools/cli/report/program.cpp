#include "tools/cli/report/program.h"

#include "core/program/schema.h"
#include "tools/cli/charge.h"

namespace actuon::cli {
namespace {

std::vector<std::int64_t> widened(std::span<const compiler::SourceId> ids) {
  return {ids.begin(), ids.end()};
}

Json json_of_node(const compiler::Source& source) {
  Json json;
  json.set("name", source.name);
  json.set("operation", source.operation);
  json.set("module", source.module);
  json.set("file", source.file);
  json.set("line", source.line);
  json.set("fate", name_of_fate(source.fate));
  json.set("removedBy", source.removed_by);
  json.set("operands", widened(source.operands));
  json.set("result", source.result);
  return json;
}

std::string type_of(const View& view) {
  return std::string(name_of(view.type)) + " " + text_of(view.shape).c_str();
}

Json json_of_step(const ListedStep& listed) {
  const Step& step = listed.step;
  std::vector<std::string> inputs;
  std::vector<std::int64_t> reads;
  for (const View& input : step.inputs) {
    if (input.present()) {
      inputs.push_back(type_of(input));
      reads.push_back(input.buffer);
    }
  }
  Json json;
  json.set("method", listed.method);
  json.set("inChunk", listed.in_chunk);
  json.set("mostRuns", listed.most_runs);
  json.set("operator", name_of(step.op));
  json.set("inputs", inputs);
  json.set("reads", reads);
  json.set("output", type_of(step.output));
  json.set("writes", step.output.buffer);
  json.set("flops", cost_of(step).flops);
  json.set("bytes", cost_of(step).bytes);
  json.set("servedBy", listed.served_by);
  return json;
}

void add_origin(Json& json, const ListedStep& listed, const compiler::Origin& origin) {
  const Charge charge = charge_of(listed);
  json.set("module", charge.module);
  if (charge.source) {
    json.set("chiefNode", origin.sources[*charge.source]);
  }
  json.set("nodes", widened(origin.sources));
  json.set("passes", origin.passes);
}

}  // namespace

void add_captured_graph(Json& json, const compiler::Provenance& provenance) {
  std::vector<Json> nodes;
  nodes.reserve(provenance.sources.size());
  for (const compiler::Source& source : provenance.sources) {
    nodes.push_back(json_of_node(source));
  }
  std::vector<Json> excerpts;
  for (const compiler::Excerpt& excerpt : provenance.excerpts) {
    Json& entry = excerpts.emplace_back();
    entry.set("file", excerpt.file);
    entry.set("firstLine", excerpt.first_line);
    entry.set("text", excerpt.text);
  }
  json.set("nodes", nodes);
  json.set("excerpts", excerpts);
}

void add_steps(Json& json, std::span<const ListedStep> steps,
               const compiler::Provenance& provenance, const std::optional<Profile>& profile,
               const std::optional<Roofline>& roofline) {
  std::vector<Json> entries;
  for (std::size_t number = 0; number < steps.size(); ++number) {
    Json& entry = entries.emplace_back(json_of_step(steps[number]));
    if (!provenance.steps.empty()) {
      add_origin(entry, steps[number], provenance.steps[number]);
    }
    if (roofline) {
      const StepFloor floor = roofline->of(steps[number].step);
      entry.set("floorUs", floor.work_us());
      entry.set("peakFlops", roofline->peak_flops(steps[number].step));
      entry.set("bound", floor.bound());
    }
  }
  if (profile) {
    for (const Profile::Row& row : profile->rows()) {
      entries[row.number].set("us", row.microseconds);
    }
  }
  json.set("steps", entries);
}

}  // namespace actuon::cli

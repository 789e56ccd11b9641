#include "tools/cli/steps.h"

#include <algorithm>
#include <cstdio>

#include "core/program/schema.h"
#include "tools/cli/figures.h"
#include "tools/cli/origins.h"
#include "tools/cli/text.h"

namespace actuon::cli {
namespace {

void add_once(std::vector<std::string>& texts, const std::string& text) {
  if (!text.empty() && std::ranges::find(texts, text) == texts.end()) {
    texts.push_back(text);
  }
}

void add_origins(const compiler::Provenance& provenance, std::span<ListedStep> steps) {
  for (std::size_t index = 0; index < provenance.steps.size(); ++index) {
    ListedStep& listed = steps[index];
    listed.passes = provenance.steps[index].passes;
    for (const compiler::SourceId id : provenance.steps[index].sources) {
      add_once(listed.modules, listed.sources.emplace_back(provenance.sources[id]).module);
    }
  }
}

void print_list(const char* label, const std::vector<std::string>& texts) {
  if (!texts.empty()) {
    std::printf("    %s %s\n", label, join(texts, printable).c_str());
  }
}

std::vector<View> present_inputs(const Step& step) {
  std::vector<View> inputs;
  std::ranges::copy_if(step.inputs, std::back_inserter(inputs), &View::present);
  return inputs;
}

Json json_of_view(const View& view) {
  Json json;
  json.set("dtype", name_of(view.type));
  json.set("shape", view.shape);
  return json;
}

Cost cost_of_methods(const compiler::BundleContents& bundle, std::span<const MethodId> methods) {
  Cost total;
  for (const MethodId method : methods) {
    const Cost cost = cost_of(bundle.methods[method]);
    const std::uint32_t runs = most_runs_of(bundle.schedule, method);
    total = {total.steps + runs * cost.steps, total.flops + runs * cost.flops,
             total.bytes + runs * cost.bytes};
  }
  return total;
}

}  // namespace

std::uint64_t bytes_read(const Step& step, std::size_t slot) {
  if (!step.inputs[slot].present()) {
    return 0;
  }
  const std::uint64_t whole = count_bytes(step.inputs[slot]);
  const bool is_table = std::holds_alternative<Gather>(step.op) && slot == Gather::kData;
  return is_table ? std::min(whole, count_bytes(step.output)) : whole;
}

Cost cost_of(const Step& step) {
  Cost cost{1, count_flops(step.op, step.inputs, step.output), count_bytes(step.output)};
  for (std::size_t slot = 0; slot < step.inputs.size(); ++slot) {
    cost.bytes += bytes_read(step, slot);
  }
  return cost;
}

Cost cost_of(const Method& method) {
  Cost total;
  for (const Step& step : method.steps) {
    const Cost cost = cost_of(step);
    total = {total.steps + cost.steps, total.flops + cost.flops, total.bytes + cost.bytes};
  }
  return total;
}

Cost cost_of_chunk(const compiler::BundleContents& bundle) {
  return cost_of_methods(bundle, methods_of_chunk(bundle.schedule));
}

Cost cost_of_prompt(const compiler::BundleContents& bundle) {
  return cost_of_methods(bundle, methods_of_prompt(bundle.schedule));
}

Result<std::vector<ListedStep>> list_steps(const compiler::BundleContents& bundle) {
  const std::vector<MethodId> of_chunk = methods_of_chunk(bundle.schedule);
  std::vector<ListedStep> listed;
  for (MethodId id = 0; id < bundle.methods.size(); ++id) {
    const Method& method = bundle.methods[id];
    const bool in_chunk = std::ranges::count(of_chunk, id) != 0;
    for (std::size_t index = 0; index < method.steps.size(); ++index) {
      listed.push_back(
          {method.steps[index], method.name, index, in_chunk, most_runs_of(bundle.schedule, id)});
    }
  }
  ACTUON_ASSIGN(const compiler::Provenance provenance, provenance_of(bundle));
  add_origins(provenance, listed);
  return listed;
}

Status add_servers(const Session& session, std::span<ListedStep> steps) {
  for (std::size_t number = 0; number < steps.size(); ++number) {
    const char* candidate = nullptr;
    ACTUON_TRY(call(actuon_model_served_by, session.model(), number, &candidate));
    steps[number].served_by = candidate;
  }
  return ok();
}

void print_step(const ListedStep& listed) {
  const auto shape_of = [](const View& view) -> std::string { return text_of(view.shape).c_str(); };
  const Step& step = listed.step;
  const Cost cost = cost_of(step);
  std::printf("%s %-3zu %-11s %s -> %s; %s, %s\n", listed.method, listed.index, name_of(step.op),
              join(present_inputs(step), shape_of).c_str(), shape_of(step.output).c_str(),
              with_prefix(cost.flops, "FLOP").c_str(), with_prefix(cost.bytes, "B").c_str());
  std::vector<std::string> places;
  for (const compiler::Source& source : listed.sources) {
    add_once(places, place_of(source));
  }
  print_list("from", listed.modules);
  print_list("at", places);
  print_list("made by", listed.passes);
  if (!listed.served_by.empty()) {
    std::printf("    served by %s\n", listed.served_by.c_str());
  }
}

Json json_of(const ListedStep& listed) {
  const Step& step = listed.step;
  std::vector<Json> inputs;
  for (const View& input : present_inputs(step)) {
    inputs.push_back(json_of_view(input));
  }
  std::vector<Json> sources;
  for (const compiler::Source& source : listed.sources) {
    sources.push_back(json_of(source));
  }
  Json json;
  json.set("method", listed.method);
  json.set("most_runs", listed.most_runs);
  json.set("operator", name_of(step.op));
  json.set("inputs", inputs);
  json.set("output", json_of_view(step.output));
  json.set("flops", cost_of(step).flops);
  json.set("bytes", cost_of(step).bytes);
  json.set("modules", listed.modules);
  json.set("sources", sources);
  json.set("passes", listed.passes);
  json.set_or_null("served_by", listed.served_by);
  return json;
}

}  // namespace actuon::cli

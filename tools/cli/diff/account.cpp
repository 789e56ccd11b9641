#include "tools/cli/diff/account.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <set>
#include <tuple>

#include "core/program/schema.h"
#include "tools/cli/diff/stepper.h"
#include "tools/cli/figures.h"
#include "tools/cli/origins.h"
#include "tools/cli/text.h"

namespace actuon::cli {
namespace {

/// Of each list in the text. The JSON has them whole.
constexpr std::size_t kMostListed = 10;

/// Words in the names of the ATen operators that each of ours does the main work of.
std::vector<std::string_view> words_for(const Operator& op) {
  if (std::holds_alternative<Matmul>(op)) {
    return {"linear", "mm.", "matmul", "conv"};
  }
  if (std::holds_alternative<Attention>(op)) {
    return {"attention", "softmax"};
  }
  if (std::holds_alternative<Convolution>(op)) {
    return {"conv"};
  }
  if (std::holds_alternative<Norm>(op)) {
    return {"norm", "rsqrt"};
  }
  return {name_of(op)};
}

bool only_views(const compiler::Source& source) {
  constexpr std::string_view kViews[] = {
      "aten.view",    "aten.reshape", "aten.permute", "aten.transpose", "aten.unsqueeze",
      "aten.squeeze", "aten.slice.",  "aten.select.", "aten.expand",    "aten.flatten",
      "aten.cat.",    "aten.stack",   "aten.split",   "aten.chunk",     "getitem"};
  return std::ranges::any_of(
      kViews, [&](std::string_view name) { return source.operation.starts_with(name); });
}

void print_rest(std::size_t count) {
  if (count > kMostListed) {
    std::printf("    and %zu more\n", count - kMostListed);
  }
}

}  // namespace

const compiler::Source* Account::blamed(std::size_t step,
                                        std::optional<compiler::SourceId> wrong) const {
  if (provenance_.steps.empty()) {
    return nullptr;
  }
  // A step also lists its inputs, the views around it, and all that was fused into it. Where layers
  // were merged, the one that is meant is the last before the wrong value.
  const std::vector<std::string_view> words = words_for(steps_[step].step.op);
  const auto merit = [&](compiler::SourceId id) {
    const compiler::Source& source = provenance_.sources[id];
    const bool named = std::ranges::any_of(words, [&](std::string_view word) {
      return source.operation.find(word) != std::string::npos;
    });
    return std::tuple(!source.file.empty(), id <= wrong.value_or(id), named, !only_views(source),
                      wrong ? id : 0);
  };
  const std::vector<compiler::SourceId>& ids = provenance_.steps[step].sources;
  const auto best = std::ranges::max_element(ids, {}, merit);
  return best == ids.end() ? nullptr : &provenance_.sources[*best];
}

std::vector<std::size_t> Account::unseen_before(std::size_t step) const {
  std::set<BufferId> read;
  std::vector<std::size_t> unseen;
  for (std::size_t number = step + 1; number-- > 0;) {
    const Step& each = steps_[number].step;
    if (number != step) {
      if (!read.contains(each.output.buffer) || outcome_.findings.was_compared(number)) {
        continue;
      }
      unseen.push_back(number);
    }
    for (const View& input : each.inputs) {
      read.insert(input.buffer);
    }
  }
  return unseen;
}

std::string Account::name_of_step(std::size_t step) const {
  const ListedStep& listed = steps_[step];
  const bool is_first =
      listed.in_chunk &&
      std::ranges::find_if(steps_, &ListedStep::in_chunk)->method == listed.method;
  const std::string method = is_first ? "" : printable(listed.method) + " ";
  return method + "step " + std::to_string(listed.index) + " (" + name_of(listed.step.op) + ")";
}

std::string Account::summary_of(std::size_t step, const compiler::Source* source) const {
  const bool placed = source != nullptr && !source->file.empty();
  return name_of_step(step) + (placed ? " at " + printable(place_of(*source)) : "");
}

void Account::print_lines(const ListedStep& listed) const {
  std::vector<std::string> places;
  for (const compiler::Source& source : listed.sources) {
    const std::string place = place_of(source);
    if (place.empty() || std::ranges::count(places, place) != 0) {
      continue;
    }
    places.push_back(place);
    if (places.size() <= kMostListed) {
      std::printf("    %s: %s\n", printable(place).c_str(),
                  printable(provenance_.line_of(source)).c_str());
    }
  }
  print_rest(places.size());
}

void Account::print_divergence(const Comparison& comparison) const {
  const ListedStep& listed = steps_[comparison.step];
  const Discrepancy& found = comparison.discrepancy;
  print_row("first", "%s, in chunk %" PRIu64, name_of_step(comparison.step).c_str(),
            comparison.chunk);
  if (const compiler::Source* source = blamed(comparison)) {
    const std::string iteration =
        comparison.iteration != 0 ? ", iteration " + std::to_string(comparison.iteration) : "";
    print_row("source", "%s in %s%s", printable(source->operation).c_str(),
              source->module.empty() ? "the top module" : printable(source->module).c_str(),
              iteration.c_str());
    print_row("line", "%s: %s", printable(place_of(*source)).c_str(),
              printable(provenance_.line_of(*source)).c_str());
  } else {
    print_row("source", "unknown: the bundle has no provenance, and no side file");
  }
  print_row("values", "%" PRId64 " of %" PRId64 " are off by more than %.3g", found.wrong,
            found.compared, found.limit);
  print_row("furthest", "%s of %s: expected %.9g, got %.9g",
            text_of(indices_of(found.element, comparison.shape)).c_str(),
            text_of(comparison.shape).c_str(), found.expected, found.actual);
  if (!listed.passes.empty()) {
    print_row("made by", "%s", join(listed.passes, printable).c_str());
  }
  if (!listed.served_by.empty()) {
    print_row("served by", "%s", listed.served_by.c_str());
  }
  if (!listed.sources.empty()) {
    std::printf("\nThe step's lines:\n");
    print_lines(listed);
  }
  if (const std::vector<std::size_t> unseen = unseen_before(comparison.step); !unseen.empty()) {
    std::printf("\nIt reads steps that had no value to compare, where the cause may also be:\n");
    for (const std::size_t step : std::span(unseen).first(std::min(unseen.size(), kMostListed))) {
      std::printf("    %s\n", summary_of(step, blamed(step)).c_str());
    }
    print_rest(unseen.size());
  }
}

void Account::print_text() const {
  const Findings& findings = outcome_.findings;
  const std::vector<Comparison>& divergences = findings.divergences();
  print_backend(subject_);
  print_row("against", "%s", outcome_.against.c_str());
  print_row("played", "%s: %" PRIu64 " chunk%s", outcome_.played.c_str(), findings.chunks(),
            findings.chunks() == 1 ? "" : "s");
  print_row("steps", "%zu of %zu compared; %zu diverge%s", findings.compared_steps(), steps_.size(),
            divergences.size(), divergences.size() == 1 ? "s" : "");
  if (divergences.empty()) {
    if (const std::optional<Comparison>& closest = findings.closest()) {
      print_row("closest", "%.2g%% of its limit: %s", 100 * closest->discrepancy.share_of_limit(),
                summary_of(closest->step, blamed(*closest)).c_str());
    }
    return;
  }
  print_divergence(divergences.front());
  if (const auto later = std::span(divergences).subspan(1); !later.empty()) {
    std::printf("\nLater steps that diverge:\n");
    for (const Comparison& each : later.first(std::min(later.size(), kMostListed))) {
      std::printf("    %s\n", summary_of(each.step, blamed(each)).c_str());
    }
    print_rest(later.size());
  }
}

Json Account::json_of_step(std::size_t step) const {
  Json json = json_of(steps_[step]);
  json.set("number", step);
  json.set("index", steps_[step].index);
  return json;
}

Json Account::json_of_comparison(const Comparison& comparison) const {
  const Discrepancy& found = comparison.discrepancy;
  Json json;
  json.set("step", json_of_step(comparison.step));
  if (const compiler::Source* source = blamed(comparison)) {
    Json described = json_of(*source);
    described.set_or_null("text", provenance_.line_of(*source));
    json.set("source", described);
  } else {
    json.set_or_null("source", "");
  }
  json.set("chunk", comparison.chunk);
  json.set("iteration", comparison.iteration);
  json.set("compared_values", static_cast<std::uint64_t>(found.compared));
  json.set("wrong_values", static_cast<std::uint64_t>(found.wrong));
  json.set("limit", found.limit);
  json.set("error", found.error);
  json.set("shape", comparison.shape);
  json.set("element", indices_of(found.element, comparison.shape));
  json.set("expected", found.expected);
  json.set("actual", found.actual);
  return json;
}

void Account::print_json() const {
  const Findings& findings = outcome_.findings;
  std::vector<Json> divergences;
  for (const Comparison& comparison : findings.divergences()) {
    divergences.push_back(json_of_comparison(comparison));
  }
  std::vector<Json> unseen;
  if (!divergences.empty()) {
    for (const std::size_t step : unseen_before(findings.divergences().front().step)) {
      unseen.push_back(json_of_step(step));
    }
  }
  Json json;
  json.set("content_id", subject_.info().content_id);
  add_backend(json, subject_);
  json.set("against", outcome_.against);
  json.set("chunks", findings.chunks());
  json.set("steps", steps_.size());
  json.set("compared_steps", findings.compared_steps());
  json.set("divergences", divergences);
  json.set("unseen_steps", unseen);
  if (findings.closest()) {
    json.set("closest", json_of_comparison(*findings.closest()));
  } else {
    json.set_or_null("closest", "");
  }
  json.set("passed", verdict().ok());
  json.print();
}

Status Account::verdict() const {
  const Findings& findings = outcome_.findings;
  if (!findings.divergences().empty()) {
    const Comparison& first = findings.divergences().front();
    return {Code::CheckFailed, "%s diverges from %s first in %s", subject_.backend(),
            outcome_.against.c_str(), summary_of(first.step, blamed(first)).c_str()};
  }
  if (findings.compared_steps() == 0) {
    return outcome_.verdict.ok() ? Status(Code::CheckFailed, "there was no step to compare")
                                 : outcome_.verdict;
  }
  return outcome_.verdict.within("the backends agree in every step, but");
}

}  // namespace actuon::cli

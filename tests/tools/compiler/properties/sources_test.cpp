// Every source node is in a step, or was folded or found dead by a pass that is named.
#include <algorithm>
#include <map>

#include "tests/tools/compiler/properties/checks.h"
#include "tests/tools/compiler/properties/random_graph.h"
#include "tests/tools/compiler/properties/seeds.h"

namespace actuon::compiler {
namespace {

constexpr unsigned kSeeds = 200;

bool names_a_pass(const std::string& name) {
  return name == "build" || std::any_of(pipeline().begin(), pipeline().end(),
                                        [&](const Pass& pass) { return pass.name == name; });
}

/// By source.
std::vector<bool> listed_in_steps(const Provenance& provenance) {
  std::vector<bool> listed(provenance.sources.size());
  for (const Origin& origin : provenance.steps) {
    for (const SourceId source : origin.sources) {
      listed[source] = true;
    }
  }
  return listed;
}

/// `built` is of the graph with no pass, whose steps list just what the outputs depend on.
Status check_fates(const Provenance& compiled, const Provenance& built) {
  const std::vector<bool> listed = listed_in_steps(compiled);
  const std::vector<bool> needed = listed_in_steps(built);
  for (std::size_t id = 0; id < built.sources.size(); ++id) {
    const Source& source = compiled.sources.at(id);
    const char* fault = nullptr;
    if (listed[id] != (source.fate == Fate::Step)) {
      fault = "its fate and the steps disagree";
    } else if (listed[id] ? !source.removed_by.empty() : !names_a_pass(source.removed_by)) {
      fault = "it does not name the pass that removed it";
    } else if (needed[id] ? source.fate == Fate::Dead : listed[id]) {
      fault = "it is dead though needed, or in a step though not";
    }
    if (fault != nullptr) {
      return {Code::CheckFailed, "source %zu, %s: %s", id, source.name.c_str(), fault};
    }
  }
  return ok();
}

TEST_CASE("each source of a random graph has one fate, and each step a source and its passes") {
  std::map<Fate, int> fates;
  for_each_seed(kSeeds, [&](unsigned seed) {
    const Traced traced = random_graph(seed);
    const Provenance provenance = must_compile(traced).provenance;
    check_ok(check_fates(provenance, lower(traced.graph).provenance));
    for (const Origin& origin : provenance.steps) {
      CHECK_FALSE(origin.sources.empty());
      CHECK_FALSE(origin.passes.empty());
      CHECK(std::all_of(origin.passes.begin(), origin.passes.end(), names_a_pass));
    }
    for (const Source& source : provenance.sources) {
      fates[source.fate] += source.removed_by == "build" ? 0 : 1;
    }
  });
  if (runs_at_least(kSeeds)) {
    CHECK(std::min({fates[Fate::Step], fates[Fate::Folded], fates[Fate::Dead]}) > 100);
  }
}

TEST_CASE("a source that is lost, or wrongly called dead, is found out") {
  const Traced traced = random_graph(1);
  const Provenance built = lower(traced.graph).provenance;
  Provenance provenance = must_compile(traced).provenance;
  const SourceId lost = provenance.steps.back().sources.back();
  for (Origin& origin : provenance.steps) {
    std::erase(origin.sources, lost);
  }
  const auto fault = [&] { return std::string(check_fates(provenance, built).message()); };
  CHECK(fault().ends_with("its fate and the steps disagree"));
  provenance.sources[lost].fate = Fate::Dead;
  CHECK(fault().ends_with("it does not name the pass that removed it"));
  provenance.sources[lost].removed_by = "remove_dead";
  CHECK(fault().ends_with("it is dead though needed, or in a step though not"));
}

}  // namespace
}  // namespace actuon::compiler

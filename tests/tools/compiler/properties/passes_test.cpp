// No pass changes what a graph computes, and none relies on another for that.
#include <algorithm>
#include <map>
#include <set>

#include "tests/tools/compiler/properties/checks.h"
#include "tests/tools/compiler/properties/dice.h"
#include "tests/tools/compiler/properties/random_graph.h"
#include "tests/tools/compiler/properties/seeds.h"
#include "tests/tools/compiler/properties/trial.h"
#include "tools/compiler/passes/passes.h"

namespace actuon::compiler {
namespace {

constexpr unsigned kSeeds = 200;

/// A pass can only add, remove and place nodes, and each of those changes this.
std::vector<View> places_of(const Graph& graph) {
  std::vector<View> places;
  for (NodeId id = 0; id < graph.size(); ++id) {
    places.push_back(graph[id].storage);
  }
  return places;
}

Status check_graph(const Trial& trial, const Graph& graph) {
  return trial.check(trial.run(lower(graph), reference_backend()));
}

/// Runs the passes in turn, and checks the graph after each that changes it. Gives their names.
Result<std::set<std::string>> check_after_each(const Trial& trial, Graph graph,
                                               std::span<const Pass> passes) {
  std::set<std::string> active;
  for (const Pass& pass : passes) {
    const std::vector<View> before = places_of(graph);
    ACTUON_TRY(pass.run(graph).within("in %s", pass.name));
    if (places_of(graph) != before) {
      active.insert(pass.name);
      ACTUON_TRY(check_graph(trial, graph).within("after %s", pass.name));
    }
  }
  return active;
}

Status check_without(const Trial& trial, Graph graph, const std::string& name) {
  for (const Pass& pass : pipeline()) {
    ACTUON_TRY(pass.name == name ? ok() : pass.run(graph));
  }
  return check_graph(trial, graph);
}

TEST_CASE("a random graph gives the same after each pass, and without each pass") {
  std::map<std::string, int> graphs_changed;
  for_each_seed(kSeeds, [&](unsigned seed) {
    const Traced traced = random_graph(seed);
    const Trial trial(traced, seed);
    const Result<std::set<std::string>> active = check_after_each(trial, traced.graph, pipeline());
    if (!check_ok(active.status())) {
      return;
    }
    // Leaving out a pass that changes nothing would repeat the run above.
    for (const std::string& name : active.value()) {
      ++graphs_changed[name];
      check_ok(check_without(trial, traced.graph, name).within("without %s", name.c_str()));
    }
  });
  if (runs_at_least(kSeeds)) {
    for (const Pass& pass : pipeline()) {
      CHECK_MESSAGE(graphs_changed[pass.name] > 0, "no graph gives work to ",
                    std::string(pass.name));
    }
  }
}

/// The first of the passes whose order is fixed.
std::vector<Pass>::iterator first_late(std::vector<Pass>& passes) {
  return std::find_if(passes.begin(), passes.end(),
                      [](const Pass& pass) { return pass.run == pair_gates; });
}

TEST_CASE("a random graph gives the same with the early passes in a random order") {
  for_each_seed(kSeeds, [&](unsigned seed) {
    std::vector<Pass> passes(pipeline().begin(), pipeline().end());
    Dice(seed).shuffle(passes, static_cast<int>(first_late(passes) - passes.begin()));
    const Traced traced = random_graph(seed);
    check_ok(check_after_each(Trial(traced, seed), traced.graph, passes).status());
  });
}

TEST_CASE("every product of a random graph has factors of the graph's type") {
  for_each_seed(kSeeds, [&](unsigned seed) {
    const Traced traced = random_graph(seed);
    for (const LoweredStep& step : must_compile(traced).steps) {
      if (std::holds_alternative<Matmul>(step.op) || std::holds_alternative<Convolution>(step.op) ||
          std::holds_alternative<Attention>(step.op)) {
        CHECK(step.inputs.front().type == traced.graph.product_type());
      }
    }
  });
}

TEST_CASE("the tolerance of most random graphs is a small share of their outputs") {
  std::map<DType, std::vector<float>> tolerances;
  for (unsigned seed = 1; seed <= kSeeds; ++seed) {
    const Traced traced = random_graph(seed);
    tolerances[traced.graph.product_type()].push_back(Trial(traced, seed).relative_tolerance());
  }
  for (const auto& [type, limit] :
       {std::pair(DType::F32, 1e-5F), {DType::F16, 1e-2F}, {DType::BF16, 8e-2F}}) {
    std::vector<float>& values = tolerances[type];
    std::sort(values.begin(), values.end());
    CHECK(values[values.size() * 9 / 10] < limit);
  }
}

/// Rebuilds each step that `spoil` changes.
template <void (*kSpoil)(Operator&, std::vector<View>&)>
Status spoil_steps(Graph& graph) {
  for (const NodeId id : graph.order()) {
    const Node& node = graph[id];
    Operator op = node.op;
    std::vector<View> inputs = node.inputs;
    if (node.kind == NodeKind::Step) {
      kSpoil(op, inputs);
    }
    if (!(op == node.op) || inputs != node.inputs) {
      ACTUON_ASSIGN(const View result, graph.add_step(op, std::move(inputs)));
      graph.rewrite("planted", id, result);
    }
  }
  return ok();
}

void forget_residual(Operator& op, std::vector<View>& inputs) {
  if (epilogue_of(op) != nullptr) {
    inputs[Epilogue::kResidual] = {};
  }
}

void nudge_epsilon(Operator& op, std::vector<View>& /*inputs*/) {
  if (auto* norm = std::get_if<Norm>(&op)) {
    norm->epsilon *= 1.001F;
  }
}

TEST_CASE("a wrong pass is found out, and named") {
  for (const auto run : {spoil_steps<forget_residual>, spoil_steps<nudge_epsilon>}) {
    std::vector<Pass> passes(pipeline().begin(), pipeline().end());
    passes.insert(first_late(passes), {"planted", run});
    Status status;
    for (unsigned seed = 1; seed <= 20 && status.ok(); ++seed) {
      const Traced traced = random_graph(seed);
      status = check_after_each(Trial(traced, seed), traced.graph, passes).status();
    }
    CHECK(std::string(status.message()).starts_with("after planted: output "));
  }
}

}  // namespace
}  // namespace actuon::compiler

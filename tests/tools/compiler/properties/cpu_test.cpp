// The backends that run on the processor give what a graph should, compiled or not.
#include "tests/backends/cpu/instruction_sets.h"
#include "tests/tools/compiler/properties/checks.h"
#include "tests/tools/compiler/properties/random_graph.h"
#include "tests/tools/compiler/properties/seeds.h"
#include "tests/tools/compiler/properties/trial.h"

namespace actuon::compiler {
namespace {

constexpr unsigned kSeeds = 200;

TEST_CASE("a random graph gives the same on the reference backend and each instruction set") {
  std::vector<cpu::NamedBackend> backends = cpu::runnable_backends();
  backends.push_back({"reference", &reference_backend()});
  for_each_seed(kSeeds, [&](unsigned seed) {
    const Traced traced = random_graph(seed);
    const Trial trial(traced, seed);
    const Lowered built = lower(traced.graph);
    const Lowered compiled = must_compile(traced);
    for (const cpu::NamedBackend& each : backends) {
      INFO("on ", each.name);
      check_ok(trial.check(trial.run(built, *each.backend)).within("as built"));
      check_ok(trial.check(trial.run(compiled, *each.backend)).within("compiled"));
    }
  });
}

}  // namespace
}  // namespace actuon::compiler

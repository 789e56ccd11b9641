// The CUDA backend gives what a graph should. The virtual GPU also refuses steps that race.
#include "actuon.h"
#include "tests/tools/compiler/properties/checks.h"
#include "tests/tools/compiler/properties/random_graph.h"
#include "tests/tools/compiler/properties/seeds.h"
#include "tests/tools/compiler/properties/trial.h"

namespace actuon::compiler {
namespace {

constexpr unsigned kSeeds = 60;

TEST_CASE("a random graph gives the same on CUDA, with and without NVIDIA's libraries") {
  const Backend& backend = backend_of(actuon_backend_cuda());
  for_each_seed(kSeeds, [&](unsigned seed) {
    const Traced traced = random_graph(seed);
    const Trial trial(traced, seed);
    const Lowered program = must_compile(traced);
    for (const bool libraries : {false, true}) {
      CAPTURE(libraries);
      check_ok(trial.check(trial.run(program, backend, {.cuda = {.libraries = libraries}})));
    }
  });
}

}  // namespace
}  // namespace actuon::compiler

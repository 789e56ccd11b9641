// Ten times the steps take about ten times the work, in every pass.
#include <doctest/doctest.h>

#include <map>
#include <string>
#include <utility>

#include "tests/tools/compiler/scaling/policy_shapes.h"
#include "tests/tools/compiler/scaling/work_counter.h"
#include "tools/compiler/compiler.h"

namespace actuon::compiler {
namespace {

constexpr int kUsualSteps = 2000;
/// For ten times the steps. It has room for sorting and for lists that double. Quadratic work gives
/// 100.
constexpr double kMostGrowth = 20;

constexpr const char* kTotal = "the whole";

/// Basic blocks by stage.
using Work = std::map<std::string, std::uint64_t>;

Work work_for(const PolicyShape& shape, int steps, std::span<const Pass> passes) {
  Work work;
  std::uint64_t counted = blocks_run();
  const auto end_stage = [&](const char* name) {
    const std::uint64_t blocks = blocks_run() - std::exchange(counted, blocks_run());
    work[name] += blocks;
    work[kTotal] += blocks;
  };
  Traced traced = shape.trace(steps);
  end_stage("building");
  for (const Pass& pass : passes) {
    REQUIRE(pass.run(traced.graph).ok());
    end_stage(pass.name);
  }
  const Result<Compiled> compiled = compile(std::move(traced), {});
  REQUIRE_MESSAGE(compiled.ok(), std::string(compiled.status().message()));
  end_stage("lowering");
  encode_provenance(compiled.value().program.provenance);
  end_stage("encoding");
  return work;
}

/// The stages whose work grows too fast from `steps` to ten times as many, each with its growth.
std::string steep_stages(const PolicyShape& shape, int steps, std::span<const Pass> passes) {
  const Work before = work_for(shape, steps, passes);
  REQUIRE_MESSAGE(before.at("lowering") > 0, "the compiler's work is not being counted");
  std::string stages;
  for (const auto& [name, blocks] : work_for(shape, 10 * steps, passes)) {
    const double growth = static_cast<double>(blocks) / static_cast<double>(before.at(name));
    if (name == kTotal) {
      MESSAGE(std::string(shape.name), ": ", growth, " times the work");
    } else if (growth > kMostGrowth) {
      stages += name + " grows " + std::to_string(static_cast<int>(growth)) + " times. ";
    }
  }
  return stages;
}

TEST_CASE("each stage of compiling is near linear up to ten times the usual steps") {
  for (const PolicyShape& shape : policy_shapes()) {
    const std::string stages = steep_stages(shape, kUsualSteps, pipeline());
    CHECK_MESSAGE(stages.empty(), std::string(shape.name), ": ", stages);
  }
}

Status sweep_for_each_node(Graph& graph) {
  for (std::size_t round = 0; round < graph.size(); ++round) {
    for (const NodeId id : graph.order()) {
      graph.result_of(id);
    }
  }
  return ok();
}

TEST_CASE("a quadratic pass is found out, and named") {
  const Pass passes[] = {pipeline().front(), {"planted", sweep_for_each_node}};
  CHECK(steep_stages(policy_shapes().front(), 10, passes).starts_with("planted grows "));
}

}  // namespace
}  // namespace actuon::compiler

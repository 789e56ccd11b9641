#include "core/memory/planner.h"

#include <doctest/doctest.h>

#include <bitset>
#include <random>

#include "core/program/dependencies.h"
#include "core/program/schema.h"
#include "tests/support/program_builder.h"

namespace actuon::testing {
namespace {

/// A plan, in arenas of exactly the stated sizes.
struct Planned {
  Planned(ProgramBuilder& builder, const PlanRequest& request)
      : program(builder.build().value()), tables(plan_bytes(program) + 63) {
    Bytes scratch(planner_scratch_bytes(program) + 63);
    Arena arena(tables);
    const Result<MemoryPlan> result = plan_memory(program, request, arena, Arena(scratch));
    REQUIRE(result.ok());
    plan = result.value();
  }
  Program program;
  Bytes tables;
  MemoryPlan plan;
};

/// Reads the first element of each source, and fills a new buffer of `elements`.
View add_reader(ProgramBuilder& builder, std::vector<View> sources, std::int64_t elements,
                BufferKind kind = BufferKind::Activation) {
  for (View& source : sources) {
    source = broadcast(slice(source, 0, 0, 1), {elements});
  }
  return builder.add_step(expression({{Opcode::Input}}), sources, kind);
}

TEST_CASE("a step waits for the writers of what it touches and the readers of what it writes") {
  ProgramBuilder builder;
  const View state = builder.add_tensor(BufferKind::State, {4});
  const View first = add_reader(builder, {state}, 4);
  const View second = add_reader(builder, {state, state}, 4);
  builder.add_step(Copy{}, {first}, state);
  builder.add_step(Copy{}, {second}, state);
  const Program program = builder.build().value();
  Bytes memory(Dependencies::bytes_for(program) + 63);
  Arena arena(memory);
  const Dependencies found = Dependencies::find(program, 0, arena).value();
  const std::vector<std::uint32_t> expected[] = {{}, {}, {0, 1}, {1, 2}};
  for (std::size_t step = 0; step < 4; ++step) {
    CHECK(std::vector(found.of(step).begin(), found.of(step).end()) == expected[step]);
  }
}

TEST_CASE("a long chain needs two buffers") {
  ProgramBuilder builder;
  View value = builder.add_tensor(BufferKind::Input, {16});
  for (int step = 0; step < 20000; ++step) {
    value = add_reader(builder, {value}, 256);
  }
  for (const StepOrder order : {StepOrder::Sequential, StepOrder::Concurrent}) {
    CHECK(Planned(builder, {order}).plan.bytes == 64 + 2 * 1024);
  }
}

TEST_CASE("parallel branches share bytes only when they run one by one") {
  ProgramBuilder branches;
  const View source = branches.add_tensor(BufferKind::Input, {16});
  for (int branch = 0; branch < 3; ++branch) {
    add_reader(branches, {add_reader(branches, {source}, 1024)}, 16, BufferKind::Output);
  }
  CHECK(Planned(branches, {StepOrder::Sequential}).plan.bytes == 4 * 64 + 4096);
  CHECK(Planned(branches, {StepOrder::Concurrent}).plan.bytes == 4 * 64 + 3 * 4096);
}

TEST_CASE("a trunk reuses its bytes, however many branches leave it for good") {
  constexpr std::size_t kLayers = 100;
  constexpr std::int64_t kElements = 1024;
  ProgramBuilder builder;
  View value = builder.add_tensor(BufferKind::Input, {kElements});
  for (std::size_t layer = 0; layer < kLayers; ++layer) {
    const View keys = add_reader(builder, {value}, kElements);
    add_reader(builder, {keys}, 16, BufferKind::Output);
    std::vector<View> heads(20);
    for (View& head : heads) {
      head = add_reader(builder, {keys}, kElements);
    }
    value = heads[0];
    for (const View& head : heads) {
      value = add_reader(builder, {value, head}, kElements);
    }
  }
  // The keys stay, since the trunk does not wait for their copies. All else is one layer's.
  const std::size_t buffers =
      Planned(builder, {StepOrder::Concurrent}).plan.bytes / (4 * kElements);
  CHECK(buffers > kLayers);
  CHECK(buffers < kLayers + 30);
}

constexpr std::size_t kSteps = 150;
using Steps = std::bitset<kSteps>;

struct Block {
  std::size_t begin = 0;
  std::size_t bytes = 0;
  Steps users;
  Steps preceding;  ///< The steps that end before its first user begins.
};

/// Counts pairs of blocks that share bytes: all of them, and those that may be live at once.
std::pair<int, int> count_sharing(const std::vector<Block>& blocks) {
  std::pair<int, int> counts;
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    const Block& later = blocks[index];
    for (const Block& earlier : std::span(blocks).first(index)) {
      if (earlier.begin < later.begin + later.bytes &&
          later.begin < earlier.begin + earlier.bytes) {
        ++counts.first;
        counts.second += (earlier.users & ~later.preceding).any() ? 1 : 0;
      }
    }
  }
  return counts;
}

TEST_CASE("in random graphs, no two blocks that may be live at once overlap") {
  std::mt19937 random(7);
  for (int trial = 0; trial < 60; ++trial) {
    const StepOrder order = trial % 3 == 0 ? StepOrder::Sequential : StepOrder::Concurrent;
    const std::size_t reach = 2 + trial;  // Wide graphs outrun the planner's chains.
    ProgramBuilder builder;
    std::vector<View> values{builder.add_tensor(BufferKind::Input, {1})};
    std::vector<Block> blocks{{0, 4, Steps().set()}};
    std::vector<std::size_t> scratch;
    for (std::size_t step = 0; step < kSteps; ++step) {
      Steps preceding = order == StepOrder::Sequential ? ~(Steps().set() << step) : Steps();
      std::vector<View> sources(1 + random() % 3);
      for (View& source : sources) {
        const std::size_t index = step - random() % std::min(reach, step + 1);
        source = values[index];
        if (index > 0) {
          Block& block = blocks[2 * index - 1];
          block.users.set(step);
          preceding |= Steps(block.preceding).set(index - 1);
        }
      }
      values.push_back(add_reader(builder, sources, 1 + random() % 500));
      scratch.push_back(random() % 2 * (random() % 2000));
      blocks.push_back({0, count_bytes(values.back()), Steps().set(step), preceding});
      blocks.push_back({0, scratch.back(), Steps().set(step), preceding});
    }

    const Planned planned(builder, {order, 256, scratch});
    for (std::size_t step = 0; step < kSteps; ++step) {
      blocks[2 * step + 1].begin = planned.plan.buffer_offsets[values[step + 1].buffer];
      blocks[2 * step + 2].begin = planned.plan.scratch_offsets[step];
    }
    for (const Block& block : blocks) {
      CHECK((block.begin % 256 == 0 && block.begin + block.bytes <= planned.plan.bytes));
    }
    const auto [shared, clashes] = count_sharing(blocks);
    CHECK(shared > 0);
    CHECK(clashes == 0);
  }
}

}  // namespace
}  // namespace actuon::testing

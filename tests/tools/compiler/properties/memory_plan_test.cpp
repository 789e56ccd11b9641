// The memory plan of a compiled graph gives no byte to two things that may be live at once.
#include <algorithm>
#include <bitset>

#include "core/memory/planner.h"
#include "tests/tools/compiler/properties/checks.h"
#include "tests/tools/compiler/properties/dice.h"
#include "tests/tools/compiler/properties/random_graph.h"
#include "tests/tools/compiler/properties/seeds.h"

namespace actuon::compiler {
namespace {

constexpr unsigned kSeeds = 200;
constexpr std::size_t kAlignment = 64;

/// Of one method.
using Steps = std::bitset<2048>;

/// A buffer, or a step's scratch.
struct Block {
  std::size_t offset = 0;
  std::size_t bytes = 0;
  Steps users;
  Steps before = Steps().set();  ///< Those that end before any user begins.
};

bool touches(const Step& step, BufferId buffer) {
  return step.output.buffer == buffer ||
         std::any_of(step.inputs.begin(), step.inputs.end(),
                     [&](const View& input) { return input.buffer == buffer; });
}

/// By step: those that are certain to have ended when it begins. It shares no code with core's.
std::vector<Steps> predecessors_of(std::span<const Step> steps, StepOrder order) {
  std::vector<Steps> before(steps.size());
  for (std::size_t late = 0; late < steps.size(); ++late) {
    for (std::size_t early = late; early-- > 0;) {
      if (!before[late][early] &&
          (order == StepOrder::Sequential || touches(steps[late], steps[early].output.buffer) ||
           touches(steps[early], steps[late].output.buffer))) {
        before[late] |= Steps(before[early]).set(early);
      }
    }
  }
  return before;
}

/// A program's plan, with a random amount of scratch for some steps.
class Planned {
 public:
  Planned(const Lowered& lowered, StepOrder order, unsigned seed)
      : steps_(lowered.method_steps()),
        methods_(lowered.methods(steps_)),
        buffers_(lowered.buffers) {
    REQUIRE(steps_.size() <= Steps().size());
    Dice dice(seed);
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      scratch_bytes_.push_back(dice.one_in(3) ? dice.below(1000) : 0);
    }
    const Program program = verify_program(lowered, methods_).value();
    tables_.resize(plan_bytes(program) + Arena::kAlignment);
    Bytes scratch(planner_scratch_bytes(program) + Arena::kAlignment);
    Arena arena(tables_);
    plan_ =
        plan_memory(program, {order, kAlignment, scratch_bytes_}, arena, Arena(scratch)).value();
  }

  /// What each method must keep apart, if its steps run in `order`.
  std::vector<std::vector<Block>> blocks(StepOrder order) const {
    std::vector<std::vector<Block>> by_method;
    for (const Method& method : methods_) {
      by_method.push_back(blocks_of(method.steps, predecessors_of(method.steps, order)));
    }
    return by_method;
  }

  std::size_t bytes() const { return plan_.bytes; }

 private:
  std::vector<Block> blocks_of(std::span<const Step> steps, std::span<const Steps> before) const {
    std::vector<Block> blocks;
    for (BufferId id = 0; id < buffers_.size(); ++id) {
      // Only an activation's bytes are free outside the steps that use it.
      const bool lasts = buffers_[id].kind != BufferKind::Activation;
      blocks.push_back({plan_.buffer_offsets[id], buffers_[id].bytes(), lasts ? ~Steps() : Steps(),
                        lasts ? Steps() : ~Steps()});
    }
    for (std::size_t index = 0; index < steps.size(); ++index) {
      const auto use = [&](Block& block) {
        block.users.set(index);
        block.before &= before[index];
      };
      for (const View& input : steps[index].inputs) {
        if (input.present()) {
          use(blocks[input.buffer]);
        }
      }
      use(blocks[steps[index].output.buffer]);
      const std::size_t number = &steps[index] - steps_.data();
      use(blocks.emplace_back(Block{plan_.scratch_offsets[number], scratch_bytes_[number]}));
    }
    for (BufferId id = 0; id < buffers_.size(); ++id) {
      blocks[id].bytes *= buffers_[id].kind == BufferKind::Constant ? 0 : 1;
    }
    std::erase_if(blocks,
                  [](const Block& block) { return block.bytes == 0 || block.users.none(); });
    return blocks;
  }

  std::vector<Step> steps_;
  std::vector<Method> methods_;
  std::span<const Buffer> buffers_;
  std::vector<std::size_t> scratch_bytes_;
  Bytes tables_;
  MemoryPlan plan_;
};

/// Pairs of blocks that have a byte in common.
struct Sharing {
  int in_turn = 0;
  int at_once = 0;
};

Sharing sharing_of(std::span<const Block> blocks) {
  Sharing sharing;
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    const Block& one = blocks[index];
    for (const Block& other : blocks.first(index)) {
      if (one.offset < other.offset + other.bytes && other.offset < one.offset + one.bytes) {
        const bool ordered =
            (one.users & ~other.before).none() || (other.users & ~one.before).none();
        ++(ordered ? sharing.in_turn : sharing.at_once);
      }
    }
  }
  return sharing;
}

TEST_CASE("the plan of a random graph never overlaps two live buffers") {
  int reused = 0;
  for_each_seed(kSeeds, [&](unsigned seed) {
    const Lowered program = must_compile(random_graph(seed));
    for (const StepOrder order : {StepOrder::Sequential, StepOrder::Concurrent}) {
      const Planned planned(program, order, seed);
      for (const std::vector<Block>& blocks : planned.blocks(order)) {
        CHECK(std::all_of(blocks.begin(), blocks.end(), [&](const Block& block) {
          return block.offset % kAlignment == 0 && block.offset + block.bytes <= planned.bytes();
        }));
        const Sharing sharing = sharing_of(blocks);
        CHECK(sharing.at_once == 0);
        reused += sharing.in_turn;
      }
    }
  });
  if (runs_at_least(kSeeds)) {
    CHECK(reused > 1000);
  }
}

TEST_CASE("a plan that overlaps is found out") {
  int racing = 0;
  for (unsigned seed = 1; seed <= 10; ++seed) {
    const Lowered program = must_compile(random_graph(seed));
    const Planned planned(program, StepOrder::Sequential, seed);
    // What steps can share one by one, they cannot share side by side.
    racing += sharing_of(planned.blocks(StepOrder::Concurrent).back()).at_once;

    std::vector<Block> blocks = planned.blocks(StepOrder::Sequential).back();
    blocks.back().offset = blocks.front().offset + blocks.front().bytes - 1;
    CHECK(sharing_of(blocks).at_once > 0);
  }
  CHECK(racing > 0);
}

}  // namespace
}  // namespace actuon::compiler

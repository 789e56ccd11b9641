// What the compiler says of where steps and values came from, and how that is stored.
#include "tools/compiler/provenance.h"

#include <doctest/doctest.h>

#include <functional>
#include <string>

#include "tools/compiler/intermediates.h"
#include "tools/compiler/lowering.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

using Names = std::vector<std::string>;

Pointwise negation() {
  return {.code = {{{Opcode::Input, 0}, {Opcode::Negate, 0}}}, .length = 2};
}

/// output = -(-input), of [2, 3].
struct Chain {
  Graph graph;
  View input;
  View first;
  View second;

  Chain() {
    graph.begin_source({"input"});
    input = graph.add_input(DType::F32, {2, 3});
    graph.begin_source({"first"});
    first = graph.add_step(negation(), {input}).value();
    graph.begin_source({"second"});
    second = graph.add_step(negation(), {first}).value();
  }

  void redo(const char* pass, View& step) {
    const View again = graph.add_step(negation(), graph.producer(step).inputs).value();
    graph.rewrite(pass, step.buffer, again);
    step = again;
  }

  void fuse(const char* pass) {
    graph.rewrite(pass, second.buffer, graph.add_step(Copy{}, {input}).value());
  }
};

TEST_CASE("a step's passes are in the order in which they acted, on whichever of its parts") {
  Chain chain;
  chain.graph.finish(chain.second, DType::F32);
  chain.redo("early", chain.first);
  chain.redo("middle", chain.second);
  chain.redo("late", chain.first);
  chain.redo("early", chain.second);
  chain.fuse("last");
  const Origin origin = lower(chain.graph).provenance.steps.front();
  CHECK(origin.passes == Names{"build", "early", "middle", "late", "last"});
  CHECK(origin.sources == std::vector<SourceId>{0, 1, 2});
}

TEST_CASE("a source that adds no step keeps the fate that it came with") {
  Chain chain;
  chain.graph.begin_source({.name = "unused", .fate = Fate::Dead, .removed_by = "trace"});
  chain.graph.begin_source({"clone"});
  chain.graph.finish(chain.second, DType::F32);
  const std::vector<Source> sources = lower(chain.graph).provenance.sources;
  CHECK((sources[3].fate == Fate::Dead && sources[3].removed_by == "trace"));
  CHECK((sources[4].fate == Fate::Folded && sources[4].removed_by == "build"));
}

TEST_CASE("a tap follows its value into another layout, and is lost when the value is fused") {
  Chain chain;
  chain.graph.add_tap({7, chain.first});
  chain.graph.add_tap({8, chain.second});
  chain.graph.finish(chain.second, DType::F32);
  const View turned = chain.graph.add_step(negation(), {permuted(chain.input, {1, 0})}).value();
  chain.graph.rewrite("turn", chain.first.buffer, permuted(turned, {1, 0}));

  const Lowered before = lower(chain.graph);
  REQUIRE(before.taps.size() == 2);
  CHECK((before.taps[0].number == 7 && before.taps[0].step == 0));
  CHECK(before.taps[0].value == permuted(before.steps[0].output, {1, 0}));

  chain.fuse("fuse");
  const Lowered after = lower(chain.graph);
  REQUIRE(after.taps.size() == 1);
  CHECK((after.taps[0].number == 8 && after.taps[0].value == after.steps[0].output));
}

TEST_CASE("a tap is lost when its node is replaced by a part of itself") {
  Chain chain;
  chain.graph.add_tap({7, chain.first});
  chain.graph.finish(sliced(chain.first, 0, 0, 1), DType::F32);
  const View row = chain.graph.add_step(negation(), {sliced(chain.input, 0, 0, 1)}).value();
  chain.graph.rewrite("shorten", chain.first.buffer, dense_view(row.buffer, row.type, {2, 3}));
  CHECK(chain.graph.producer(row).taps.empty());
}

TEST_CASE("operands, results and excerpts survive storage, and give a source's line") {
  const Provenance provenance{
      {{"x", "input"}, {"y", "aten.neg", "net", "net.py", 11, Fate::Step, "", {0}, "float32 [2]"}},
      {{{0, 1}, {"build"}}},
      {{"other.py", 10, "a\nb\n"},
       {"net.py", 3, "c\n"},
       {"net.py", 10, "def f(x):\n  return -x\n"}}};
  const Result<Provenance> read = decode_provenance(encode_provenance(provenance), 1);
  REQUIRE(read.ok());
  CHECK(read.value() == provenance);
  CHECK(provenance.line_of(provenance.sources[1]) == "return -x");
  CHECK(provenance.line_of({.file = "net.py", .line = 12}).empty());
}

TEST_CASE("a small section that would decode to gigabytes is refused") {
  Provenance provenance{{{.name = "x", .file = std::string(1 << 20, 'f')}}};
  provenance.steps.assign(2000, {{0}, {"build"}});
  const Result<Provenance> read = decode_provenance(encode_provenance(provenance), 2000);
  CHECK(std::string(read.status().message()).find("1 GiB") != std::string::npos);
}

TEST_CASE("intermediates survive storage, and any that do not fit the program are refused") {
  Chain chain;
  chain.graph.finish(chain.second, DType::F32);
  const Lowered program = lower(chain.graph);
  const std::vector<Step> steps = program.method_steps();
  const std::vector<Method> methods = program.methods(steps);
  const BundleContents bundle{program.buffers, methods};
  const Intermediates good{{std::vector<std::byte>(24)},
                           {{2, 0, 1, steps[1].output, 5, {1.5F, 2.5F}, 0.25F}}};
  const Result<Intermediates> read = decode_intermediates(encode_intermediates(good), bundle);
  REQUIRE(read.ok());
  CHECK(read.value() == good);

  constexpr std::int64_t kHuge = std::int64_t{1} << 62;
  const std::pair<std::function<void(Intermediate&)>, const char*> faults[] = {
      {[](Intermediate& value) { value.step = 3; }, "a step below 3"},
      {[](Intermediate& value) { value.view.offset = 1; }, "within the buffer"},
      {[](Intermediate& value) { value.view.offset = -1; }, "within the buffer"},
      {[](Intermediate& value) { value.view.shape[0] = kHuge; }, "within the buffer"},
      {[](Intermediate& value) { value.view.strides[0] = kHuge; }, "within the buffer"},
      {[](Intermediate& value) { value.view.strides[1] = -1; }, "within the buffer"},
      {[](Intermediate& value) { value.spacing = 0; }, "samples that span"},
      {[](Intermediate& value) { value.samples.push_back(0); }, "samples that span"},
      {[](Intermediate& value) { value.allowance = -1; }, "allowance"}};
  const auto refusal = [&](const Intermediates& bad) {
    return std::string(decode_intermediates(encode_intermediates(bad), bundle).status().message());
  };
  for (const auto& [spoil, cause] : faults) {
    Intermediates bad = good;
    spoil(bad.values[0]);
    const std::string message = refusal(bad);
    CHECK_MESSAGE(message.find(cause) != std::string::npos, message);
  }
  CHECK(refusal({}) == "expected 1 inputs, got 0");
  CHECK(refusal({{std::vector<std::byte>()}}) == "input 0: expected 24 bytes, got 0");
}

}  // namespace
}  // namespace actuon::compiler

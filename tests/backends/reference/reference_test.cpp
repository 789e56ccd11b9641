// test_against_pytorch.py checks the operators' values. These tests check the rest.
#include <doctest/doctest.h>

#include <array>

#include "actuon.h"
#include "backends/reference/evaluate.h"
#include "tests/backends/conformance/suite.h"
#include "tests/support/backend_harness.h"

namespace actuon::reference {
namespace {

using testing::BackendHarness;
using testing::ProgramBuilder;
using Floats = std::vector<float>;

const Backend& backend() {
  return backend_of(actuon_backend_reference());
}

TEST_CASE("the reference keeps to its views and measured memory in every standard case") {
  std::uint64_t flops = 0;
  for (const conformance::Case& test : conformance::standard_cases()) {
    const conformance::Outcome outcome = conformance::run_case(test, backend());
    CHECK_MESSAGE(outcome.passed(), test.name, ": ", outcome.failure);
    flops += outcome.flops;
  }
  // The virtual GPU makes two passes for each architecture.
  CHECK(flops < 750'000'000);
}

TEST_CASE("a step on plain pointers sums in double") {
  const std::array<float, 4> left{-1, 1e8f, 1, -1e8f};
  const float one = 1;
  const std::array<View, Epilogue::kSlotCount> views{dense_view(0, DType::F32, {1, 1, 3}, 1),
                                                     View{0, DType::F32, 0, {1, 1, 3}, {0, 0, 0}}};
  const std::array<const void*, Epilogue::kSlotCount> inputs{left.data(), &one};
  Floats output{7, 7, 7};
  evaluate({Matmul{}, views, dense_view(0, DType::F32, {1, 1, 1}, 1)}, inputs, output.data());
  CHECK(output == Floats{7, 1, 7});
}

/// Each run adds the input to the state, and gives the sum.
struct Accumulator {
  ProgramBuilder builder;
  View input = builder.add_tensor(BufferKind::Input, {2});
  View state = builder.add_tensor(BufferKind::State, {2});
  View output;
  std::optional<Program> program;
  std::unique_ptr<BackendHarness> harness;

  Accumulator() {
    const Pointwise add =
        testing::expression({{Opcode::Input, 0}, {Opcode::Input, 1}, {Opcode::Add, 0, 1}});
    output = builder.add_step(add, {state, input}, BufferKind::Output);
    builder.add_step(Copy{}, {output}, state);
    const Result<Program> built = builder.build();
    REQUIRE(built.ok());
    program = built.value();
    auto opened = BackendHarness::open(backend(), *program, builder.constants(), {.policies = 2});
    REQUIRE(opened.ok());
    harness = std::move(opened.value());
  }

  Floats run() {
    REQUIRE(harness->executor().run(0).ok());
    return harness->read(output.buffer);
  }
};

TEST_CASE_FIXTURE(Accumulator, "inputs and state start as zeros, and a reset clears only state") {
  CHECK(run() == Floats{0, 0});
  REQUIRE(harness->write(input.buffer, {1, -2}).ok());
  CHECK(run() == Floats{1, -2});
  CHECK(run() == Floats{2, -4});
  REQUIRE(harness->executor().reset().ok());
  CHECK(run() == Floats{1, -2});
}

TEST_CASE_FIXTURE(Accumulator, "one policy's runs and resets leave another alone") {
  REQUIRE(harness->write(input.buffer, {1, -2}).ok());
  CHECK(run() == Floats{1, -2});
  REQUIRE(harness->executor(1).reset().ok());
  REQUIRE(harness->executor(1).run(0).ok());
  CHECK(run() == Floats{2, -4});
}

TEST_CASE_FIXTURE(Accumulator, "the gaps between pitched rows are skipped") {
  const Floats rows{3, 99, 4};
  const auto* bytes = reinterpret_cast<const std::byte*>(rows.data());
  REQUIRE(harness->executor().write(input.buffer, {bytes, 2, 4, 8}).ok());
  CHECK(run() == Floats{3, 4});
}

TEST_CASE_FIXTURE(Accumulator, "device memory is refused") {
  const Status status = harness->executor().write(input.buffer, {nullptr, 1, 8, 8, true});
  CHECK(status.code() == Code::InvalidArgument);
  CHECK(run() == Floats{0, 0});
}

}  // namespace
}  // namespace actuon::reference

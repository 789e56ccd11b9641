#include <fstream>
#include <set>

#include "tests/backends/cuda/cases/cases.h"
#include "tests/backends/cuda/support.h"

namespace actuon::cuda {
namespace {

using conformance::Case;
using conformance::Outcome;

/// The entry points in the PTX of every module that the backend embeds.
std::set<std::string> shipped_kernels() {
  constexpr std::string_view kEntry = ".entry ";
  std::set<std::string> names;
  std::ifstream paths(ACTUON_FATBIN_LIST);
  for (std::string path; std::getline(paths, path);) {
    std::ifstream fatbin(path, std::ios::binary);
    REQUIRE_MESSAGE(fatbin.good(), path);
    for (std::string line; std::getline(fatbin, line);) {
      if (const std::size_t at = line.find(kEntry); at != std::string::npos) {
        const std::size_t start = at + kEntry.size();
        names.insert(line.substr(start, line.find('(', start) - start));
      }
    }
  }
  return names;
}

TEST_CASE("under the fixed rules, every standard case matches the reference" *
          doctest::test_suite("rules")) {
  for (const Case& test : conformance::standard_cases()) {
    const Outcome outcome = run_case(test, backend());
    CHECK_MESSAGE(outcome.passed(), test.name, ": ", outcome.failure);
  }
}

TEST_CASE("a group norm needs no workspace, and makes do with a small one" *
          doctest::test_suite("rules")) {
  const Case test{"large groups", [](conformance::CaseBuilder& builder) {
                    builder.check(GroupNorm{4}, {builder.input({2, 900, 64})});
                  }};
  for (const std::size_t bytes : {std::size_t{0}, std::size_t{256}}) {
    const std::int64_t before = actuon_vgpu_kernel_runs("actuon_group_moments");
    const Outcome outcome = run_case(test, backend(), {.cuda = {.workspace_bytes = bytes}});
    CHECK_MESSAGE(outcome.passed(), outcome.failure);
    CHECK((actuon_vgpu_kernel_runs("actuon_group_moments") > before) == (bytes > 0));
  }
}

/// One method embeds tokens from a table of bytes. The other uses that as often as it runs.
void prompt_and_chunks(conformance::CaseBuilder& test) {
  const Dims shape{1, 6, 32};
  const View tokens = test.input({1, 6, 1}, conformance::Layout::Whole, DType::I32);
  test.fill_integers(tokens, [](const Dims& at) { return 3 * at[1] % 11; });
  const View mask = test.input({1, 6, 1}, conformance::Layout::Whole);
  const View embedded = test.blank(BufferKind::State, shape);
  const Pointwise multiply =
      testing::expression({{Opcode::Input, 0}, {Opcode::Input, 1}, {Opcode::Multiply, 0, 1}});

  const MethodId prompt = test.begin_method("prompt");
  const View table = test.weight({1, 11, 32}, 1, conformance::Layout::Whole, DType::U8);
  const View rows = test.compute(Gather{}, {table, testing::broadcast(tokens, shape)});
  test.step(multiply, {rows, testing::broadcast(mask, shape)}, embedded);

  const MethodId chunk = test.begin_method("chunk");
  test.check(multiply, {embedded, testing::broadcast(mask, shape)});

  for (const MethodId method : {prompt, chunk, chunk}) {
    test.run(method);
  }
  test.rewrite(mask);
  for (const MethodId method : {chunk, prompt, chunk}) {
    test.run(method);
  }
}

TEST_CASE("what a prompt's method leaves, and the inputs that it read, last from chunk to chunk" *
          doctest::test_suite("rules")) {
  const Outcome outcome = run_case(Case{"prompt and chunks", prompt_and_chunks}, backend());
  CHECK_MESSAGE(outcome.passed(), outcome.failure);
}

TEST_CASE("every candidate matches the reference, and between them they run every kernel" *
          doctest::test_suite("candidates") * doctest::skip()) {
  for (const auto& cases : {conformance::standard_cases(), conformance::cuda_cases()}) {
    for (const Case& test : cases) {
      for (const Outcome& outcome : run_candidates(test, backend())) {
        CHECK_MESSAGE(outcome.passed(), test.name, " on ", outcome.candidate, ": ",
                      outcome.failure);
      }
    }
  }
  const std::set<std::string> kernels = shipped_kernels();
  CHECK(kernels.contains("actuon_copy"));
  int major = 0;
  REQUIRE_CUDA(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
  for (const std::string& kernel : kernels) {
    const bool can_run = major == 9 || kernel.find("_wg") == std::string::npos;
    CHECK_MESSAGE((actuon_vgpu_kernel_runs(kernel.c_str()) > 0) == can_run, "the runs of ", kernel);
  }
}

}  // namespace
}  // namespace actuon::cuda

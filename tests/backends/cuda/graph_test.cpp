#include "backends/cuda/problem.h"
#include "backends/cuda/steps.h"
#include "tests/backends/cuda/support.h"

namespace actuon::cuda {
namespace {

const Pointwise kAdd =
    testing::expression({{Opcode::Input, 0}, {Opcode::Input, 1}, {Opcode::Add, 0, 1}});

struct Sketch : testing::ProgramBuilder {
  Result<std::unique_ptr<BackendHarness>> open() {
    ACTUON_ASSIGN(program, build());
    return BackendHarness::open(backend(), *program, constants(), settings);
  }

  /// How far opening moves one of the virtual GPU's counters.
  std::int64_t count(const char* counter_name) {
    const Counter counter(counter_name);
    require_ok(open().status());
    return counter.change();
  }

  /// An upload and two kernels.
  View add_branch() {
    return add_step(Copy{}, {add_step(Copy{}, {add_tensor(BufferKind::Input, {8})})});
  }

  View add_matmul(const View& left) {
    return add_step(Matmul{}, {left, add_constant({1, 8, 8}, Floats(64, 1))});
  }

  std::optional<Program> program;
  BackendSettings settings;
};

bool device_overlaps_kernels() {
  int major = 0;
  REQUIRE_CUDA(cuInit(0));
  REQUIRE_CUDA(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
  return major >= 9;
}

TEST_SUITE("rules") {
  TEST_CASE_FIXTURE(Sketch, "parallel branches do not wait for each other") {
    add_step(kAdd, {add_branch(), add_branch()}, BufferKind::Output);
    // No node of one is ordered with any of the other.
    CHECK(count("unordered_node_pairs") == 3 * 3);
  }

  TEST_CASE_FIXTURE(Sketch, "from sm_90 on the kernels of a chain overlap, and a join does not") {
    const View joined = add_step(kAdd, {add_branch(), add_branch()});
    const View residual = add_step(kAdd, {joined, add_step(Copy{}, {joined})});
    add_step(Copy{}, {residual}, BufferKind::Output);
    // One edge in each branch, and three after the join.
    CHECK(count("programmatic_edges") == (device_overlaps_kernels() ? 5 : 0));
    settings.cuda.overlap = false;
    CHECK(count("programmatic_edges") == 0);
  }
}

TEST_CASE_FIXTURE(Sketch, "steps are alike only if nothing but their addresses differs") {
  const View input = add_tensor(BufferKind::Input, {1, 200, 8});
  const auto rows_from = [&](int first) { return testing::slice(input, 1, first, 8); };
  add_matmul(rows_from(0));
  add_matmul(rows_from(8));
  add_matmul(rows_from(1));                           // Less well aligned.
  add_step(Matmul{}, {rows_from(0), rows_from(16)});  // No constant.
  begin_method("other");
  add_matmul(testing::permute(rows_from(0), {0, 2, 1}));
  add_matmul(rows_from(9));
  add_step(Matmul{.paired = true}, {rows_from(0), add_tensor(BufferKind::Constant, {1, 8, 8})});
  add_step(Matmul{}, {rows_from(0),
                      add_tensor(BufferKind::Constant, {1, 8, 8}, DType::U8),
                      {},
                      {},
                      {},
                      add_tensor(BufferKind::Constant, {8})});

  const Result<Program> built = build();
  require_ok(built.status());
  testing::GuardedBlock tables(Steps::table_bytes(built.value()));
  testing::GuardedBlock scratch(Steps::scratch_bytes(built.value()));
  Arena arena = tables.arena();
  const Result<Steps> steps = Steps::find(built.value(), arena, scratch.arena());
  require_ok(steps.status());
  std::vector<std::size_t> firsts(steps.value().size());
  for (std::size_t step = 0; step < firsts.size(); ++step) {
    firsts[step] = steps.value().first_alike(step);
  }
  CHECK(firsts == std::vector<std::size_t>{0, 0, 2, 3, 4, 2, 6, 7});
}

TEST_CASE_FIXTURE(Sketch,
                  "a step is served by the candidate that is asked for, if it has that one") {
  add_step(Copy{}, {add_matmul(add_tensor(BufferKind::Input, {1, 2, 8}))}, BufferKind::Output);
  const char* names[] = {"plain/128x64", nullptr};
  settings.cuda.candidates = names;
  {
    const auto opened = open();
    require_ok(opened.status());
    CHECK(opened.value()->loaded().served_by(0) == std::string("plain/128x64"));
    CHECK(opened.value()->loaded().served_by(1) == std::string("plain/copy"));
  }
  const Counter objects("live_objects");
  names[1] = "plain/128x64";
  check_failure(open().status(), Code::Unsupported,
                "step 1 (copy): plain/128x64 is not among its candidates on Virtual");
  CHECK(objects.change() == 0);
}

TEST_CASE_FIXTURE(Sketch, "the steps of a chain share one workspace, of at most the limit") {
  View chain = add_tensor(BufferKind::Input, {1, 512, 8});
  for (int layer = 0; layer < 8; ++layer) {
    chain = add_matmul(chain);
  }
  add_step(Copy{}, {chain}, BufferKind::Output);
  const auto device_bytes = [&](std::size_t limit) {
    settings.cuda.workspace_bytes = limit;
    const auto opened = open();
    require_ok(opened.status());
    return opened.value()->footprint().device;
  };
  constexpr std::size_t kLimit = 256 << 10;
  const std::size_t extra = device_bytes(kLimit) - device_bytes(0);
  CHECK(extra >= kLimit / 2);
  CHECK(extra < 2 * kLimit);
}

}  // namespace
}  // namespace actuon::cuda

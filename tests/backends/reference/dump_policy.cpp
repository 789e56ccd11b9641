// Prints records of a bundle's program and weights, and then of all that the runtime asks of the
// reference backend while it plays the bundle's test cases, with the backend's answers.
#include <array>
#include <cstdio>
#include <utility>
#include <vector>

#include "actuon.h"
#include "core/runtime/policy.h"
#include "core/runtime/self_test.h"
#include "tests/backends/reference/printing.h"
#include "tests/support/backend_harness.h"

namespace actuon::testing {
namespace {

/// For all of a bundle but its weights.
constexpr std::size_t kBundleBytes = 16 << 20;
/// Both halves are set, so that both words of the generator's key count.
constexpr std::uint64_t kSeed = 0x9abcdef012345678;

void print_buffer(const char* event, BufferId buffer, std::span<const std::byte> bytes) {
  std::printf(R"({"event": "%s", "buffer": %u)", event, buffer);
  end_record(std::array{bytes});
}

class PrintingExecutor final : public Executor {
 public:
  explicit PrintingExecutor(Executor& backend) : backend_(backend) {}

  Status write(BufferId input, const InputRows& rows) override {
    Bytes packed(rows.bytes());
    copy_host_rows(rows, packed.data());
    print_buffer("write", input, packed);
    return backend_.write(input, rows);
  }

  Status run(MethodId method) override {
    std::printf(R"({"event": "run", "method": %u)", method);
    end_record();
    return backend_.run(method);
  }

  std::span<const std::byte> read(BufferId output) const override {
    print_buffer("read", output, backend_.read(output));
    return backend_.read(output);
  }

  Status reset() override {
    std::printf(R"({"event": "reset")");
    end_record();
    return backend_.reset();
  }

  void close() override {}

 private:
  Executor& backend_;
};

void print_signature(const Signature& signature) {
  std::printf(R"({"event": "signature", "chunk_buffer": %u, "spreads": [)", signature.chunk_buffer);
  const char* separator = "";
  for (const Joint& joint : signature.joints) {
    std::printf("%s%.17g", std::exchange(separator, ", "), joint.spread);
  }
  std::printf("]");
  end_record();
}

void print_steps(const Program& program) {
  for (MethodId id = 0; id < program.methods().size(); ++id) {
    for (const Step& step : program.methods()[id].steps) {
      std::printf(R"({"event": "step", "method": %u, )", id);
      print_step_fields(step, program);
      end_record();
    }
  }
}

/// By buffer, and empty for those that are not constants.
Result<std::vector<Bytes>> print_constants(Container& container, const Bundle& bundle) {
  const std::span<const Buffer> buffers = bundle.program.buffers();
  BundleWeights weights(container, bundle);
  std::vector<Bytes> constants(buffers.size());
  for (BufferId id = 0; id < buffers.size(); ++id) {
    if (buffers[id].kind == BufferKind::Constant) {
      constants[id].resize(buffers[id].bytes());
      ACTUON_TRY(weights.read(id, constants[id]));
      print_buffer("constant", id, constants[id]);
    }
  }
  ACTUON_TRY(weights.finish());
  return constants;
}

Status play(Policy& policy) {
  std::vector<float> action(policy.bundle().signature.joints.size());
  TestReport report;
  ACTUON_TRY(run_self_test(policy, action, report));
  if (policy.bundle().signature.draws.empty()) {
    return ok();
  }
  // The test cases supply PyTorch's draws. These chunks, of their last observation, make their own.
  policy.conditions().supplied = {};
  ACTUON_TRY(policy.reset(kSeed));
  ACTUON_TRY(policy.predict_chunk().status());
  return policy.predict_chunk().status();
}

Status dump(const char* path) {
  Container container;
  ACTUON_TRY(container.open(path));
  GuardedBlock bundle_memory(kBundleBytes);
  Arena bundle_arena = bundle_memory.arena();
  ACTUON_ASSIGN(const Bundle bundle, Bundle::load(container, /*keep_tests=*/true, bundle_arena));
  ACTUON_TRY(check_test_cases(bundle));

  print_signature(bundle.signature);
  print_steps(bundle.program);
  ACTUON_ASSIGN(const std::vector<Bytes> constants, print_constants(container, bundle));

  const Backend& reference = backend_of(actuon_backend_reference());
  ACTUON_ASSIGN(const auto harness, BackendHarness::open(reference, bundle.program, constants));
  PrintingExecutor executor(harness->executor());
  GuardedBlock policy_memory(Policy::bytes_for(bundle));
  Arena policy_arena = policy_memory.arena();
  ACTUON_ASSIGN(Policy* const policy, Policy::create(bundle, executor, policy_arena));
  return play(*policy);
}

}  // namespace
}  // namespace actuon::testing

int main(int count, char** arguments) {
  if (count != 2) {
    std::fprintf(stderr, "usage: reference_dump_policy BUNDLE\n");
    return 2;
  }
  if (const actuon::Status status = actuon::testing::dump(arguments[1]); !status.ok()) {
    std::fprintf(stderr, "%s: %s\n", arguments[1], status.message());
    return 1;
  }
  return 0;
}

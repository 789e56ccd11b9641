#include "tests/support/backend_harness.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace actuon::testing {
namespace {

constexpr std::size_t kGuardBytes = 4096;
constexpr std::byte kGuard{0xa5};
constexpr std::byte kGarbage{0xff};

}  // namespace

GuardedBlock::GuardedBlock(std::size_t size)
    : storage_(size + 2 * kGuardBytes + Arena::kAlignment, kGuard) {
  const auto address = reinterpret_cast<std::uintptr_t>(storage_.data());
  const std::size_t start = align_up(address + kGuardBytes, Arena::kAlignment) - address;
  block_ = std::span(storage_).subspan(start, size);
  scramble();
}

void GuardedBlock::scramble() {
  std::fill(block_.begin(), block_.end(), kGarbage);
}

bool GuardedBlock::guards_intact() const {
  const auto intact = [](const std::byte* first, const std::byte* last) {
    return std::count(first, last, kGuard) == last - first;
  };
  return intact(storage_.data(), block_.data()) &&
         intact(block_.data() + block_.size(), storage_.data() + storage_.size());
}

Result<std::unique_ptr<BackendHarness>> BackendHarness::open(const Backend& backend,
                                                             const Program& program,
                                                             std::span<const Bytes> constants,
                                                             const BackendSettings& settings) {
  std::unique_ptr<BackendHarness> harness(new BackendHarness);
  Footprint& footprint = harness->footprint_;
  const std::size_t scratch_bytes = backend.scratch_bytes(program);
  GuardedBlock& measuring = harness->add_block("the scratch of measure", scratch_bytes);
  ACTUON_ASSIGN(footprint, backend.measure(program, settings, measuring.arena()));

  GuardedBlock& scratch =
      harness->add_block("the scratch of load", scratch_bytes + footprint.load_scratch);
  Arena model = harness->add_block("the model's block", footprint.model_host).arena();
  MemoryWeights weights(constants);
  ACTUON_ASSIGN(harness->loaded_, backend.load(program, settings, weights, model, scratch.arena()));
  // The runtime reuses this memory, so nothing may still point into it.
  measuring.scramble();
  scratch.scramble();

  for (int slot = 0; slot < settings.policies; ++slot) {
    Arena arena = harness->add_block("a policy's block", footprint.policy_host).arena();
    ACTUON_ASSIGN(Executor * executor, harness->loaded_->start(slot, arena));
    harness->executors_.push_back(executor);
  }
  ACTUON_TRY(harness->check_guards());
  return harness;
}

BackendHarness::~BackendHarness() {
  for (Executor* executor : executors_) {
    executor->close();
  }
  if (loaded_ != nullptr) {
    loaded_->close();
  }
}

Status BackendHarness::write(BufferId input, const std::vector<float>& values) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
  return executor().write(input,
                          {.data = bytes.data(), .row_bytes = bytes.size(), .pitch = bytes.size()});
}

std::vector<float> BackendHarness::read(BufferId output) {
  const std::span<const std::byte> bytes = executor().read(output);
  std::vector<float> values(bytes.size() / sizeof(float));
  std::memcpy(values.data(), bytes.data(), values.size() * sizeof(float));
  return values;
}

Status BackendHarness::check_guards() const {
  for (const NamedBlock& named : blocks_) {
    if (!named.block.guards_intact()) {
      return {Code::CheckFailed, "the backend wrote outside %s", named.name};
    }
  }
  return ok();
}

GuardedBlock& BackendHarness::add_block(const char* name, std::size_t size) {
  blocks_.push_back({name, GuardedBlock(size)});
  return blocks_.back().block;
}

}  // namespace actuon::testing

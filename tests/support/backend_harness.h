// Opens a program on a backend the way the runtime does, but with no byte to spare.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "core/runtime/backend.h"
#include "tests/support/program_builder.h"

namespace actuon::testing {

/// A block of exactly the size asked for, full of garbage that reads as NaN, between guard bytes.
class GuardedBlock {
 public:
  explicit GuardedBlock(std::size_t size);

  /// An arena over the whole block.
  Arena arena() { return Arena(block_); }
  /// Fills the block with garbage again.
  void scramble();
  bool guards_intact() const;

 private:
  Bytes storage_;
  std::span<std::byte> block_;
};

/// A loaded program with `settings.policies` started executors. Its end closes them.
class BackendHarness {
 public:
  /// Measures, loads and starts. `program` outlives the result.
  static Result<std::unique_ptr<BackendHarness>> open(const Backend& backend,
                                                      const Program& program,
                                                      std::span<const Bytes> constants,
                                                      const BackendSettings& settings = {});
  ~BackendHarness();

  Executor& executor(int slot = 0) { return *executors_[slot]; }
  const LoadedProgram& loaded() const { return *loaded_; }
  const Footprint& footprint() const { return footprint_; }

  /// Sets a float32 input of the first executor.
  Status write(BufferId input, const std::vector<float>& values);
  /// Copies a float32 output of the first executor.
  std::vector<float> read(BufferId output);

  /// Fails if the backend has written beside any of its blocks.
  Status check_guards() const;

 private:
  BackendHarness() = default;

  GuardedBlock& add_block(const char* name, std::size_t size);

  struct NamedBlock {
    const char* name;
    GuardedBlock block;
  };
  std::deque<NamedBlock> blocks_;
  Footprint footprint_;
  LoadedProgram* loaded_ = nullptr;
  std::vector<Executor*> executors_;
};

}  // namespace actuon::testing

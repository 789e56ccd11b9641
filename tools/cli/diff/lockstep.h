#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tools/cli/diff/findings.h"
#include "tools/cli/diff/stepper.h"

namespace actuon::cli {

/// Runs each step on two backends, and compares the results. The baseline then takes the subject's,
/// so that every step is judged on equal operands, and no error is blamed on the steps after it.
class Lockstep final : public Executor {
 public:
  struct Limits {
    double tolerance = 0;  ///< Beyond rounding, as a share of a result's largest element.
    bool tf32 = false;
  };

  /// The first three outlive it. `start` comes before all else.
  Lockstep(const Bundle& bundle, Stepper& subject, Stepper& baseline, const Limits& limits);
  Status start() { return zero(BufferKind::Input); }

  Status write(BufferId input, const InputRows& rows) override;
  Status run(MethodId method) override;
  std::span<const std::byte> read(BufferId output) const override { return outputs_[output]; }
  Status reset() override { return zero(BufferKind::State); }
  void close() override {}

  const Findings& findings() const { return findings_; }

 private:
  Status compare(const Step& step, std::size_t number);
  double limit_for(const Step& step, std::span<const float> expected) const;
  Status store_in_both(BufferId buffer, std::span<const std::byte> bytes);
  Status zero(BufferKind kind);

  const Bundle& bundle_;
  Stepper& subject_;
  Stepper& baseline_;
  Limits limits_;
  std::vector<std::vector<std::byte>> outputs_;  ///< By buffer; empty for other kinds.
  Findings findings_;
};

}  // namespace actuon::cli

// What a graph should give, and whether a program that was compiled from it does.
#pragma once

#include <string>
#include <vector>

#include "core/runtime/backend.h"
#include "tools/compiler/compiler.h"

namespace actuon::compiler {

/// Two chunks of one task, each with random inputs. What they should give comes from the graph as
/// it was built: with no pass, in one method, and with no buffer sharing another's memory.
///
/// The tolerance is measured, as how far the outputs move when every constant and result is off by
/// a rounding of the graph's product type.
class Trial {
 public:
  Trial(const Traced& traced, unsigned seed);

  /// The chunk and then each carried tensor, for each of the two chunks. The prompt's method runs
  /// only before the first.
  Result<std::vector<float>> run(const Lowered& program, const Backend& backend,
                                 const BackendSettings& settings = {}) const;

  /// Fails if the run did, or names the first output that is too far off.
  Status check(const Result<std::vector<float>>& outputs) const;

  /// As a share of the largest output, or of 1 if that is more.
  float relative_tolerance() const { return tolerance_ / largest_; }

 private:
  using Inputs = std::vector<Bytes>;  ///< By buffer.

  std::vector<Inputs> chunks_;
  std::vector<float> expected_;
  float largest_ = 1;
  float tolerance_ = 0;
};

const Backend& reference_backend();

}  // namespace actuon::compiler

// The one module and line that a step's time is charged to, though it may have many sources.
#pragma once

#include <optional>
#include <string>

#include "tools/cli/steps.h"

namespace actuon::cli {

struct Charge {
  /// The innermost that holds all the sources of the step's main work. Empty for the whole policy.
  std::string module;
  std::optional<std::size_t> source;  ///< The first of those, as an index of the step's `sources`.
};

/// A convolution with a folded norm and a fused activation is the convolution's. A matmul that
/// merges three projections belongs to the module around them.
Charge charge_of(const ListedStep& listed);

}  // namespace actuon::cli

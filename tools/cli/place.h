// The one module and line that a step's time is charged to, though it may have many sources.
#pragma once

#include <optional>
#include <string>

#include "core/program/program.h"
#include "tools/compiler/provenance.h"

namespace actuon::cli {

struct Place {
  /// The innermost that holds all the sources of the step's main work. Empty for the whole policy.
  std::string module;
  std::optional<compiler::SourceId> source;  ///< The first of those, if the step has any.
};

/// A convolution with a folded norm and a fused activation is the convolution's. A matmul that
/// merges three projections belongs to the module around them.
Place place_of(const Step& step, const compiler::Origin& origin,
               const compiler::Provenance& provenance);

}  // namespace actuon::cli

// The page's data on source text, the captured graph and the steps.
#pragma once

#include <optional>
#include <span>

#include "tools/cli/json.h"
#include "tools/cli/profile.h"
#include "tools/compiler/provenance.h"

namespace actuon::cli {

/// Sets `nodes` and `excerpts`.
void add_captured_graph(Json& json, const compiler::Provenance& provenance);

/// Sets `steps`, with what the last three arguments know of them. Any may be empty.
void add_steps(Json& json, std::span<const ListedStep> steps,
               const compiler::Provenance& provenance, const std::optional<Profile>& profile,
               const std::optional<Roofline>& roofline);

}  // namespace actuon::cli

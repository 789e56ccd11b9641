// The page's data on memory: where a backend's planner puts each buffer.
#pragma once

#include <cstddef>

#include "actuon.h"
#include "tools/cli/json.h"
#include "tools/compiler/bundle_file.h"

namespace actuon::cli {

/// `memory` is the totals under `options`, and `workspace_bytes` the most that a CUDA step has.
Result<Json> describe_memory(const compiler::BundleContents& bundle, const actuon_options& options,
                             const actuon_memory& memory, std::size_t workspace_bytes);

}  // namespace actuon::cli

// `bench --trace`: chunks and their steps in Chrome's JSON trace format, which Perfetto opens.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tools/cli/profile.h"
#include "tools/compiler/provenance.h"

namespace actuon::cli {

/// As many as keep the file small enough to open quickly, and at least one.
std::uint64_t most_traced_chunks(const compiler::BundleContents& bundle);

/// Of the chunks that `profile` kept, which are at least one.
std::string trace_of(const Session& session, const Profile& profile,
                     const std::optional<compiler::Provenance>& provenance);

}  // namespace actuon::cli

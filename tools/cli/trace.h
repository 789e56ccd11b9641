// `bench --trace`: chunks and their steps in Chrome's JSON trace format, which Perfetto opens.
#pragma once

#include <cstdint>
#include <string>

#include "tools/cli/profile.h"

namespace actuon::cli {

/// As many as keep the file small enough to open quickly, and at least one.
std::uint64_t most_traced_chunks(const compiler::BundleContents& bundle);

/// Of the chunks that `profile` kept, which are at least one.
std::string trace_of(const Session& session, const Profile& profile);

}  // namespace actuon::cli

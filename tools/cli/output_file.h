// Writing a result so that its path holds the old file or the new one, never a part of either.
#pragma once

#include <string>
#include <string_view>

#include "platform/status.h"
#include "tools/cli/commands.h"

namespace actuon::cli {

/// Refuses, before any work is spent, a path whose folder is not writable or that holds anything
/// but a regular file.
Status check_replaceable(const std::string& path);

/// Likewise for the value of `flag`, which must not be the bundle, its provenance, the settings,
/// the plan or the recording either.
Status check_output(const char* flag, const std::string& path, const Invocation& invocation);

/// Writes under a temporary name beside `path`, syncs, renames, and syncs the folder.
Status replace_file(const std::string& path, std::string_view bytes);

/// Whether both exist and are one file.
bool same_file(const std::string& left, const std::string& right);

/// Whether both lead to one place, where there need be no file yet.
bool same_place(const std::string& left, const std::string& right);

}  // namespace actuon::cli

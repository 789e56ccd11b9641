// The two things that a backend's steps can be compared with.
#pragma once

#include <string>

#include "tools/cli/diff/findings.h"
#include "tools/cli/session.h"
#include "tools/compiler/bundle_file.h"

namespace actuon::cli {

struct Outcome {
  std::string against;  ///< A backend's name, or "pytorch".
  std::string played;   ///< Where the observations came from.
  Findings findings;
  /// What stopped the playing, or was wrong with its actions. The findings so far stand.
  Status verdict;
};

/// The bundle is read more than once, and an export may replace it meanwhile.
inline Status check_same_bundle(const Session& subject, const std::string& content_id) {
  return content_id == subject.info().content_id
             ? ok()
             : Status(Code::Io, "the bundle was replaced while it was being opened");
}

/// `subject` has its test cases, unless the options name something else to play.
Result<Outcome> compare_with_backend(const Invocation& invocation, const DiffOptions& options,
                                     const Session& subject);

/// `source_count` is 0 for a bundle without provenance.
Result<Outcome> compare_with_pytorch(const std::string& path, const compiler::BundleFile& bundle,
                                     std::size_t source_count, const Session& subject);

}  // namespace actuon::cli

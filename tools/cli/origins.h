// Where steps came from, as the subcommands find it out and show it.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/cli/commands.h"
#include "tools/cli/json.h"
#include "tools/compiler/bundle_file.h"
#include "tools/compiler/provenance.h"

namespace actuon::cli {

/// Gives `bundle` the provenance of a side file: that of `--provenance`, or if the bundle is
/// stripped, the one beside it. A fault in the latter is only mentioned, on standard error.
Status read_provenance(const Invocation& invocation, compiler::BundleFile& bundle);

/// With no sources and no steps, if the bundle has none.
Result<compiler::Provenance> provenance_of(const compiler::BundleContents& bundle);

/// "file:line", or nothing for an input.
std::string place_of(const compiler::Source& source);

/// Each control character becomes "?", so that a bundle's text cannot command a terminal.
std::string printable(std::string_view text);

Json json_of(const compiler::Source& source);

/// One row: how many sources are in steps, and how many each pass removed.
void print_fates(std::span<const compiler::Source> sources);
/// Those that are in no step, each with its fate and the pass.
std::vector<Json> json_of_removed(std::span<const compiler::Source> sources);

}  // namespace actuon::cli

// A bundle's steps, as `inspect --steps` and `bench --profile` list them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/cli/json.h"
#include "tools/cli/session.h"
#include "tools/compiler/bundle_file.h"
#include "tools/compiler/provenance.h"
#include "tools/schedule.h"

namespace actuon::cli {

struct Cost {
  std::uint64_t steps = 0;
  std::uint64_t flops = 0;
  std::uint64_t bytes = 0;  ///< Read plus written.
};

/// A gather reads no more of its table than it gives.
std::uint64_t bytes_read(const Step& step, std::size_t slot);

Cost cost_of(const Step& step);
Cost cost_of(const Method& method);
/// With an unchanged task, and as many runs of a repeated method as there can be.
Cost cost_of_chunk(const compiler::BundleContents& bundle);
/// What a new task adds to that.
Cost cost_of_prompt(const compiler::BundleContents& bundle);

struct ListedStep {
  const Step& step;
  const char* method;
  std::size_t index;  ///< Within the method.
  bool in_chunk;
  std::uint32_t most_runs;           ///< Of its method, each time that is due.
  std::vector<std::string> modules;  ///< Distinct, in the order of tracing.
  std::string served_by;             ///< Empty if unknown, or if the backend has only one way.
  std::vector<compiler::Source> sources;
  std::vector<std::string> passes;
};

/// Over all methods in order. They refer to `bundle`.
Result<std::vector<ListedStep>> list_steps(const compiler::BundleContents& bundle);

/// Sets each step's `served_by`, as the open model has it.
Status add_servers(const Session& session, std::span<ListedStep> steps);

void print_step(const ListedStep& listed);
Json json_of(const ListedStep& listed);

}  // namespace actuon::cli

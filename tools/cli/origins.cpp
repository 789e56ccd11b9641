#include "tools/cli/origins.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <utility>

#include "tools/cli/figures.h"
#include "tools/compiler/side_file.h"

namespace actuon::cli {
namespace {

Status attach(const std::string& path, compiler::BundleFile& bundle) {
  ACTUON_ASSIGN(std::vector<std::byte> section,
                read_side_file(compiler::SideKind::Provenance, path, bundle.content_id));
  const auto storage = std::make_shared<std::pair<std::shared_ptr<void>, std::vector<std::byte>>>(
      std::move(bundle.storage), std::move(section));
  bundle.contents.provenance = storage->second;
  bundle.storage = storage;
  return ok();
}

}  // namespace

Status read_provenance(const Invocation& invocation, compiler::BundleFile& bundle) {
  if (!invocation.provenance.empty()) {
    return attach(invocation.provenance, bundle);
  }
  const std::string beside = invocation.bundle + ".provenance";
  if (bundle.contents.provenance.empty() && ::access(beside.c_str(), F_OK) == 0) {
    if (const Status status = attach(beside, bundle); !status.ok()) {
      std::fprintf(stderr, "actuon: the steps' sources are unknown: %s\n", status.message());
    }
  }
  return ok();
}

Result<compiler::Provenance> provenance_of(const compiler::BundleContents& bundle) {
  if (bundle.provenance.empty()) {
    return compiler::Provenance();
  }
  std::size_t steps = 0;
  for (const Method& method : bundle.methods) {
    steps += method.steps.size();
  }
  return compiler::decode_provenance(bundle.provenance, steps);
}

std::string place_of(const compiler::Source& source) {
  return source.file.empty() ? "" : source.file + ":" + std::to_string(source.line);
}

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(
      result, [](unsigned char character) { return character < ' ' || character == 0x7f; }, '?');
  return result;
}

Json json_of(const compiler::Source& source) {
  Json json;
  json.set("name", source.name);
  json.set("operator", source.operation);
  json.set("module", source.module);
  json.set_or_null("file", source.file);
  json.set("line", source.file.empty() ? std::nullopt : std::optional(source.line));
  return json;
}

void print_fates(std::span<const compiler::Source> sources) {
  if (sources.empty()) {
    print_row("sources", "unknown: the bundle has no provenance, and no side file");
    return;
  }
  std::map<std::string, std::size_t> removals;
  std::size_t in_steps = 0;
  for (const compiler::Source& source : sources) {
    ++(source.fate == compiler::Fate::Step
           ? in_steps
           : removals[std::string(name_of_fate(source.fate)) + " by " + source.removed_by]);
  }
  std::string text = std::to_string(in_steps) + " in steps";
  for (const auto& [removal, count] : removals) {
    text += ", " + std::to_string(count) + " " + printable(removal);
  }
  print_row("sources", "%zu: %s", sources.size(), text.c_str());
}

std::vector<Json> json_of_removed(std::span<const compiler::Source> sources) {
  std::vector<Json> removed;
  for (const compiler::Source& source : sources) {
    if (source.fate != compiler::Fate::Step) {
      Json& json = removed.emplace_back(json_of(source));
      json.set("fate", name_of_fate(source.fate));
      json.set("removed_by", source.removed_by);
    }
  }
  return removed;
}

}  // namespace actuon::cli

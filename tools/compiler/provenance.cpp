#include "tools/compiler/provenance.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "tools/compiler/provenance_generated.h"

namespace actuon::compiler {
namespace {

namespace stored = stored_provenance;

static_assert(static_cast<int>(Fate::Dead) == static_cast<int>(stored::Fate::MAX));

/// Tables may share strings and vectors, so a small section could decode to any size.
constexpr std::uint64_t kMaxDecodedBytes = std::uint64_t{1} << 30;

template <typename Element>
std::uint64_t bytes_of(const flatbuffers::Vector<Element>* vector) {
  return vector == nullptr ? 0 : std::uint64_t{vector->size()} * sizeof(Element);
}

/// With each source once more for every step that lists it, as the tools copy them.
bool decodes_within_limit(const stored::Provenance& root) {
  std::uint64_t total = 0;
  std::vector<std::uint64_t> source_bytes;
  for (const stored::Source* source : *root.sources()) {
    total += source_bytes.emplace_back(
        sizeof(Source) + bytes_of(source->name()) + bytes_of(source->operation()) +
        bytes_of(source->module_path()) + bytes_of(source->file()) +
        bytes_of(source->removed_by()) + bytes_of(source->operands()) + bytes_of(source->result()));
  }
  for (const stored::Origin* step : *root.steps()) {
    for (const SourceId source : *step->sources()) {
      total += source < source_bytes.size() ? source_bytes[source] : sizeof(Source);
    }
    for (const flatbuffers::String* pass : *step->passes()) {
      total += sizeof(std::string) + pass->size();
    }
    if (total > kMaxDecodedBytes) {
      return false;
    }
  }
  for (std::uint32_t index = 0; root.excerpts() != nullptr && index < root.excerpts()->size();
       ++index) {
    const stored::Excerpt& excerpt = *root.excerpts()->Get(index);
    total += bytes_of(excerpt.file()) + bytes_of(excerpt.text());
  }
  return total <= kMaxDecodedBytes;
}

Result<std::vector<SourceId>> decode_source_ids(const flatbuffers::Vector<SourceId>* stored_ids,
                                                std::size_t source_count, const char* role) {
  std::vector<SourceId> ids;
  if (stored_ids != nullptr) {
    ids.assign(stored_ids->begin(), stored_ids->end());
  }
  for (const SourceId id : ids) {
    if (id >= source_count) {
      return invalid_bundle("provenance: expected %s to be below %zu, got %u", role, source_count,
                            id);
    }
  }
  return ids;
}

Result<Source> decode_source(const stored::Source& source, std::size_t source_count) {
  if (source.fate() > stored::Fate::MAX) {
    return invalid_bundle("provenance: source %s: expected a fate of at most %d, got %d",
                          source.name()->c_str(), static_cast<int>(stored::Fate::MAX),
                          static_cast<int>(source.fate()));
  }
  ACTUON_ASSIGN(auto operands, decode_source_ids(source.operands(), source_count, "an operand"));
  return Source{source.name()->str(),
                source.operation()->str(),
                source.module_path()->str(),
                source.file()->str(),
                source.line(),
                static_cast<Fate>(source.fate()),
                source.removed_by()->str(),
                std::move(operands),
                flatbuffers::GetString(source.result())};
}

Result<Origin> decode_origin(const stored::Origin& step, std::size_t source_count) {
  Origin origin;
  ACTUON_ASSIGN(origin.sources, decode_source_ids(step.sources(), source_count, "a step's source"));
  for (const flatbuffers::String* pass : *step.passes()) {
    origin.passes.push_back(pass->str());
  }
  return origin;
}

}  // namespace

const char* name_of_fate(Fate fate) {
  constexpr const char* kNames[] = {"step", "folded", "dead"};
  return kNames[static_cast<int>(fate)];
}

void Origin::sort_sources() {
  std::sort(sources.begin(), sources.end());
  sources.erase(std::unique(sources.begin(), sources.end()), sources.end());
}

std::string Provenance::line_of(const Source& source) const {
  for (const Excerpt& excerpt : excerpts) {
    if (excerpt.file != source.file || excerpt.first_line > source.line) {
      continue;
    }
    std::string_view rest = excerpt.text;
    for (std::uint32_t line = excerpt.first_line; !rest.empty(); ++line) {
      const std::string_view text = rest.substr(0, rest.find('\n'));
      if (line == source.line) {
        return std::string(text.substr(std::min(text.find_first_not_of(" \t"), text.size())));
      }
      rest.remove_prefix(std::min(text.size() + 1, rest.size()));
    }
  }
  return "";
}

std::vector<std::byte> encode_provenance(const Provenance& provenance) {
  flatbuffers::FlatBufferBuilder builder;
  // Arguments are evaluated in no fixed order, so each piece is made in a statement of its own:
  // the bytes must not depend on the C++ compiler.
  std::vector<flatbuffers::Offset<stored::Source>> sources;
  for (const Source& source : provenance.sources) {
    const auto name = builder.CreateString(source.name);
    const auto operation = builder.CreateSharedString(source.operation);
    const auto module = builder.CreateSharedString(source.module);
    const auto file = builder.CreateSharedString(source.file);
    const auto removed_by = builder.CreateSharedString(source.removed_by);
    const auto operands = builder.CreateVector(source.operands);
    const auto result = builder.CreateSharedString(source.result);
    sources.push_back(stored::CreateSource(builder, name, operation, module, file, source.line,
                                           static_cast<stored::Fate>(source.fate), removed_by,
                                           operands, result));
  }
  std::vector<flatbuffers::Offset<stored::Origin>> steps;
  for (const Origin& origin : provenance.steps) {
    std::vector<flatbuffers::Offset<flatbuffers::String>> passes;
    passes.reserve(origin.passes.size());
    for (const std::string& pass : origin.passes) {
      passes.push_back(builder.CreateSharedString(pass));
    }
    steps.push_back(stored::CreateOriginDirect(builder, &origin.sources, &passes));
  }
  std::vector<flatbuffers::Offset<stored::Excerpt>> excerpts;
  for (const Excerpt& excerpt : provenance.excerpts) {
    const auto file = builder.CreateSharedString(excerpt.file);
    const auto text = builder.CreateString(excerpt.text);
    excerpts.push_back(stored::CreateExcerpt(builder, file, excerpt.first_line, text));
  }
  stored::FinishProvenanceBuffer(
      builder, stored::CreateProvenanceDirect(builder, &sources, &steps, &excerpts));
  const auto* first = reinterpret_cast<const std::byte*>(builder.GetBufferPointer());
  return {first, first + builder.GetSize()};
}

Result<Provenance> decode_provenance(std::span<const std::byte> section, std::size_t step_count) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(section.data());
  if (section.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    return invalid_bundle("provenance: expected under 2 GiB, got %zu bytes", section.size());
  }
  flatbuffers::Verifier verifier(bytes, section.size());
  if (!stored::VerifyProvenanceBuffer(verifier)) {
    return invalid_bundle("provenance: the section's %zu bytes are not a valid FlatBuffer",
                          section.size());
  }
  const stored::Provenance& root = *stored::GetProvenance(bytes);
  if (root.steps()->size() != step_count) {
    return invalid_bundle("provenance: expected %zu steps, got %u", step_count,
                          root.steps()->size());
  }
  if (!decodes_within_limit(root)) {
    return invalid_bundle("provenance: expected it to decode to at most 1 GiB, got more");
  }
  Provenance provenance;
  for (const stored::Source* source : *root.sources()) {
    ACTUON_ASSIGN(provenance.sources.emplace_back(),
                  decode_source(*source, root.sources()->size()));
  }
  for (const stored::Origin* step : *root.steps()) {
    ACTUON_ASSIGN(provenance.steps.emplace_back(), decode_origin(*step, provenance.sources.size()));
  }
  if (root.excerpts() != nullptr) {
    for (const stored::Excerpt* excerpt : *root.excerpts()) {
      provenance.excerpts.push_back(
          {excerpt->file()->str(), excerpt->first_line(), excerpt->text()->str()});
    }
  }
  return provenance;
}

}  // namespace actuon::compiler

#include "tools/cli/place.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "core/program/schema.h"

namespace actuon::cli {
namespace {

/// Whether a traced operation, such as "aten.addmm.default", is the main work of an operator.
bool is_work_of(std::string_view op, std::string_view operation) {
  const auto has = [&](std::string_view word) { return operation.find(word) != operation.npos; };
  const bool product = has("linear.") || has("mm.") || has("matmul") || has("einsum");
  if (op == "matmul" || op == "convolution") {
    return product || has(".conv");
  }
  if (op == "attention") {
    return product || has("attention");
  }
  return has(op);
}

/// Of "a.b.c" and "a.b.d", "a.b".
std::string_view module_around(std::string_view left, std::string_view right) {
  const auto is_boundary = [](std::string_view path, std::size_t length) {
    return length == path.size() || path[length] == '.';
  };
  std::size_t length = std::ranges::mismatch(left, right).in1 - left.begin();
  while (length > 0 && !(is_boundary(left, length) && is_boundary(right, length))) {
    --length;
  }
  return left.substr(0, length);
}

}  // namespace

Place place_of(const Step& step, const compiler::Origin& origin,
               const compiler::Provenance& provenance) {
  std::vector<compiler::SourceId> chief;
  std::ranges::copy_if(origin.sources, std::back_inserter(chief), [&](compiler::SourceId id) {
    return is_work_of(name_of(step.op), provenance.sources[id].operation);
  });
  if (chief.empty()) {
    chief = origin.sources;
  }

  Place place;
  std::optional<std::string_view> module;
  for (const compiler::SourceId id : chief) {
    const compiler::Source& source = provenance.sources[id];
    if (!source.module.empty()) {
      module = module_around(module.value_or(source.module), source.module);
    }
    if (!place.source || (provenance.sources[*place.source].file.empty() && !source.file.empty())) {
      place.source = id;
    }
  }
  place.module = module.value_or("");
  return place;
}

}  // namespace actuon::cli

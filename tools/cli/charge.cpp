#include "tools/cli/charge.h"

#include <algorithm>
#include <string_view>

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

Charge charge_of(const ListedStep& listed) {
  const auto is_work = [&](const compiler::Source& source) {
    return is_work_of(name_of(listed.step.op), source.operation);
  };
  const bool has_main_work = std::ranges::any_of(listed.sources, is_work);
  Charge charge;
  std::optional<std::string_view> module;
  for (std::size_t index = 0; index < listed.sources.size(); ++index) {
    const compiler::Source& source = listed.sources[index];
    if (has_main_work && !is_work(source)) {
      continue;
    }
    if (!source.module.empty()) {
      module = module_around(module.value_or(source.module), source.module);
    }
    if (!charge.source || (listed.sources[*charge.source].file.empty() && !source.file.empty())) {
      charge.source = index;
    }
  }
  charge.module = module.value_or("");
  return charge;
}

}  // namespace actuon::cli

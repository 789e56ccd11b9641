// A loop that runs until it is done, and the checks that say why there is no chunk.
#include <utility>

#include "core/bundle/limits.h"
#include "tools/compiler/builder.h"

namespace actuon::compiler {
namespace {

Status check_truth_value(const char* what, const Value& value) {
  if (value.type != DType::F32 || element_count(value.shape) != 1) {
    return invalid_argument("%s: expected one truth value, got %s %s", what, name_of(value.type),
                            text_of(value.shape).c_str());
  }
  return ok();
}

}  // namespace

Result<std::vector<Value>> Builder::begin_loop(std::span<const Value> initial) {
  ACTUON_TRY(check_source("loop"));
  if (initial.empty() || !loop_.initial.empty()) {
    return invalid_argument("loop: expected one in a chunk, with at least one variable");
  }
  loop_.initial.assign(initial.begin(), initial.end());
  for (const Value& value : initial) {
    loop_.current.push_back(graph_.add_variable(value.type, value.shape));
  }
  return loop_.current;
}

Result<std::vector<Value>> Builder::end_loop(std::span<const Value> next, const Value& done,
                                             std::uint32_t most_runs) {
  if (loop_.initial.empty() || loop_.done.present()) {
    return invalid_argument("loop: expected one end, after its beginning");
  }
  if (next.size() != loop_.initial.size() || most_runs < 1) {
    return invalid_argument("loop: expected %zu values and at least 1 run, got %zu and %u",
                            loop_.initial.size(), next.size(), most_runs);
  }
  ACTUON_TRY(check_truth_value("loop", done));
  for (std::size_t index = 0; index < next.size(); ++index) {
    const Value& first = loop_.initial[index];
    if (next[index].type != first.type || next[index].shape != first.shape) {
      return invalid_argument("loop: variable %zu: expected %s %s, got %s %s", index,
                              name_of(first.type), text_of(first.shape).c_str(),
                              name_of(next[index].type), text_of(next[index].shape).c_str());
    }
  }
  loop_.next.assign(next.begin(), next.end());
  loop_.done = done;
  loop_.most_runs = most_runs;
  for (const Value& value : next) {
    loop_.last.push_back(graph_.add_variable(value.type, value.shape));
  }
  return loop_.last;
}

Status Builder::fail_if(const Value& failed, std::string reason) {
  ACTUON_TRY(check_truth_value("check", failed));
  if (failures_.size() == kMaxChecks) {
    return invalid_argument("expected at most %zu checks, got more", kMaxChecks);
  }
  if (reason.empty() || reason.find('\0') != std::string::npos) {
    return invalid_argument("check: expected a reason, with no NUL character");
  }
  failures_.push_back(with_shape(failed, {1}));
  episode_.reasons.push_back(std::move(reason));
  return ok();
}

}  // namespace actuon::compiler

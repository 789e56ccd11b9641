#include "backends/reference/evaluate.h"

#include <variant>

#include "backends/reference/operators.h"

namespace actuon::reference {
namespace {

// Unlike std::visit, this has no path that throws or aborts.
template <typename... Operators>
void dispatch(const std::variant<Operators...>& op, const Call& call) {
  const auto compute_if_held = [&call](const auto* held) {
    if (held != nullptr) {
      compute(*held, call);
    }
  };
  (compute_if_held(std::get_if<Operators>(&op)), ...);
}

}  // namespace

void evaluate(const Step& step, std::span<const void* const> inputs, void* output) {
  dispatch(step.op, Call{step, inputs, output});
}

}  // namespace actuon::reference

// The CPU's norm, with an epsilon that is a thousand times too large.
#include "backends/cpu/operators/operators.h"

namespace actuon::cpu {

Status real_norm(const Norm& op, const Step& step,
                 const Context& context) asm("__real_" ACTUON_PLANTED_SYMBOL);
Status wrong_norm(const Norm& op, const Step& step,
                  const Context& context) asm("__wrap_" ACTUON_PLANTED_SYMBOL);

Status wrong_norm(const Norm& op, const Step& step, const Context& context) {
  Norm mistaken = op;
  mistaken.epsilon *= 1000;
  return real_norm(mistaken, step, context);
}

}  // namespace actuon::cpu

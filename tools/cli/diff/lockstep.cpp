#include "tools/cli/diff/lockstep.h"

#include <algorithm>
#include <cmath>

#include "tools/schedule.h"
#include "tools/tuning/agreement.h"

namespace actuon::cli {

Lockstep::Lockstep(const Bundle& bundle, Stepper& subject, Stepper& baseline, const Limits& limits)
    : bundle_(bundle),
      subject_(subject),
      baseline_(baseline),
      limits_(limits),
      findings_(bundle.program.step_count()) {
  for (const Buffer& buffer : bundle.program.buffers()) {
    outputs_.emplace_back(buffer.kind == BufferKind::Output ? buffer.bytes() : 0);
  }
}

Status Lockstep::write(BufferId input, const InputRows& rows) {
  std::vector<std::byte> bytes(rows.bytes());
  copy_host_rows(rows, bytes.data());
  return store_in_both(input, bytes);
}

Status Lockstep::run(MethodId method) {
  const std::span<const Method> methods = bundle_.program.methods();
  std::size_t first = 0;
  for (const Method& earlier : methods.first(method)) {
    first += earlier.steps.size();
  }
  for (std::size_t index = 0; index < methods[method].steps.size(); ++index) {
    const char* name = methods[method].name;
    ACTUON_TRY(subject_.run(method, index).within("step %s %zu", name, index));
    ACTUON_TRY(baseline_.run(method, index).within("step %s %zu of the baseline", name, index));
    ACTUON_TRY(compare(methods[method].steps[index], first + index));
  }
  std::vector<MethodId> of_chunk;
  append_methods(bundle_.schedule, {Trigger::Chunk}, of_chunk);
  if (!of_chunk.empty() && of_chunk.back() == method) {
    findings_.finish_chunk();
  }
  return ok();
}

Status Lockstep::compare(const Step& step, std::size_t number) {
  const View& output = step.output;
  ACTUON_ASSIGN(const Stretch ours, subject_.fetch(output));
  ACTUON_ASSIGN(const Stretch theirs, baseline_.fetch(output));
  const std::vector<float> expected = theirs.elements();
  findings_.add({number, findings_.chunks(), output.shape,
                 Discrepancy::between(expected, ours.elements(), limit_for(step, expected))});

  const std::size_t first = output.offset * size_of(output.type);
  if (std::vector<std::byte>& kept = outputs_[output.buffer]; !kept.empty()) {
    std::ranges::copy(ours.bytes, &kept[first]);
  }
  return baseline_.store(output.buffer, first, ours.bytes);
}

double Lockstep::limit_for(const Step& step, std::span<const float> expected) const {
  if (!is_float(step.output.type)) {
    return 0;
  }
  float largest = 0;
  for (const float value : expected) {
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  }
  return limits_.tolerance * largest + tuning::rounding_limit(step, limits_.tf32, largest);
}

Status Lockstep::store_in_both(BufferId buffer, std::span<const std::byte> bytes) {
  ACTUON_TRY(subject_.store(buffer, 0, bytes));
  return baseline_.store(buffer, 0, bytes);
}

Status Lockstep::zero(BufferKind kind) {
  const std::span<const Buffer> buffers = bundle_.program.buffers();
  for (BufferId id = 0; id < buffers.size(); ++id) {
    if (buffers[id].kind == kind) {
      ACTUON_TRY(store_in_both(id, std::vector<std::byte>(buffers[id].bytes())));
    }
  }
  return ok();
}

}  // namespace actuon::cli

#include <cstring>

#include "backends/cpu/operators/operators.h"

namespace actuon::cpu {
namespace {

template <Index kElementBytes>
struct CopyJob {
  const std::byte* source;
  std::byte* target;
  Layout source_layout;
  Layout target_layout;
  Blocks tasks;

  void run(Index task, float* /*scratch*/) const {
    const Range share = tasks[task];
    target_layout.for_each_run(share, [&](Index done, Layout::Run to) {
      source_layout.for_each_run({share.first + done, to.count}, [&](Index part, Layout::Run from) {
        copy_run(source + from.offset * kElementBytes,
                 target + (to.offset + part * target_layout.stride()) * kElementBytes, from.count);
      });
    });
  }

  void copy_run(const std::byte* from, std::byte* to, Index count) const {
    const Index from_step = source_layout.stride() * kElementBytes;
    const Index to_step = target_layout.stride() * kElementBytes;
    if (from_step == kElementBytes && to_step == kElementBytes) {
      std::memcpy(to, from, count * kElementBytes);
      return;
    }
    for (Index index = 0; index < count; ++index) {
      std::memcpy(to + index * to_step, from + index * from_step, kElementBytes);
    }
  }
};

template <Index kElementBytes>
Status copy(const View& input, const View& output, const Context& context) {
  const int rank = output.shape.rank;
  const CopyJob<kElementBytes> job{
      .source = context.bytes(input),
      .target = context.bytes(output),
      .source_layout = Layout(in_memory_order(input, output), 0, rank),
      .target_layout = Layout(in_memory_order(output, output), 0, rank),
      .tasks = {element_count(output.shape), kTaskElements}};
  return context.pool.run(job, job.tasks.count());
}

}  // namespace

ScratchNeeds scratch_needs(const Copy& /*op*/, const Step& /*step*/, const Machine& /*machine*/) {
  return {};
}

Status run(const Copy& /*op*/, const Step& step, const Context& context) {
  switch (size_of(step.output.type)) {
    case 1:
      return copy<1>(step.inputs[0], step.output, context);
    case 2:
      return copy<2>(step.inputs[0], step.output, context);
    default:
      return copy<4>(step.inputs[0], step.output, context);
  }
}

}  // namespace actuon::cpu

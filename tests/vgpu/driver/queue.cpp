#include "tests/vgpu/driver/queue.h"

#include <algorithm>
#include <utility>

namespace actuon::vgpu {
namespace {

/// In pseudo-time, an instruction takes a nanosecond, and any piece of work this many more.
constexpr std::uint64_t kStartNanoseconds = 1000;

void run_task(const Task& task) {
  run_work(task.work);
  if (task.graph != nullptr) {
    run_graph(*task.graph);
  }
  if (task.timestamp != nullptr) {
    *task.timestamp = driver().pseudo_time;
  }
}

/// Returns false if a hung launch is in the way.
bool advance(const Milestone& milestone) {
  Stream& stream = *milestone.stream;
  while (stream.finished < milestone.count) {
    const Task& task = stream.tasks.front();
    if ((task.hangs && driver().hanging) ||
        !std::all_of(task.after.begin(), task.after.end(), advance)) {
      return false;
    }
    try {
      run_task(task);
    } catch (const Error& error) {
      driver().memory.end_footprint();
      lose(*stream.context, error.code);
      throw;
    }
    stream.tasks.pop_front();
    ++stream.finished;
  }
  return true;
}

}  // namespace

std::shared_ptr<Stream> find_stream(CUstream handle) {
  Context& context = current_context();
  if (handle != nullptr && handle != CU_STREAM_LEGACY) {
    return driver().streams.get(handle, context);
  }
  for (const std::shared_ptr<Capture>& capture : driver().captures) {
    if (capture->origin->context == &context &&
        (capture->origin->blocking || capture->thread == std::this_thread::get_id())) {
      spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
            "using the legacy stream is illegal during capture");
    }
  }
  return context.legacy_stream;
}

void submit(const std::shared_ptr<Stream>& stream, Task task, CUfunction function) {
  if (stream->capture != nullptr) {
    if (stream->capture->invalidated) {
      answer(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    }
    std::vector<Node>& nodes = stream->capture->graph->nodes;
    nodes.push_back({std::move(task.work), stream->frontier, function,
                     reinterpret_cast<CUgraphNode>(new_handle_value())});
    stream->capture->nodes.insert(nodes.size() - 1);
    stream->frontier = {nodes.size() - 1};
    return;
  }
  const Context& context = *stream->context;
  for (const std::shared_ptr<Stream>& other : context.streams) {
    const bool one_is_legacy =
        (stream == context.legacy_stream) != (other == context.legacy_stream);
    if (one_is_legacy && stream->blocking && other->blocking && !other->tasks.empty()) {
      task.after.push_back(end_of(other));
    }
  }
  stream->tasks.push_back(std::move(task));
}

Milestone end_of(const std::shared_ptr<Stream>& stream) {
  return {stream, stream->finished + stream->tasks.size()};
}

void wait_for(const Milestone& milestone) {
  if (!advance(milestone)) {
    lose(*milestone.stream->context, CUDA_ERROR_LAUNCH_TIMEOUT);
    fail(CUDA_ERROR_LAUNCH_TIMEOUT, "this call would wait for ever for a launch that hangs");
  }
}

void wait_for(Context& context) {
  for (const std::shared_ptr<Stream>& stream : context.streams) {
    wait_for(end_of(stream));
  }
}

void poll(const Milestone& milestone) {
  Stream& stream = *milestone.stream;
  if (milestone.count > std::max(stream.finished, stream.polled)) {
    stream.polled = milestone.count;
    answer(CUDA_ERROR_NOT_READY);
  }
  if (!advance(milestone)) {
    answer(CUDA_ERROR_NOT_READY);
  }
}

bool take_hang() {
  return std::exchange(driver().hang_next_launch, false);
}

Outcome run_work(const Work& work, const Predecessors* predecessors) {
  GlobalMemory& memory = driver().memory;
  Outcome outcome;
  if (const auto* launch = std::get_if<Launch>(&work)) {
    outcome = run_kernel(*launch, memory, predecessors);
  } else if (const auto* host_launch = std::get_if<HostLaunch>(&work)) {
    outcome = run_host_kernel(*host_launch);
  } else if (const auto* copy = std::get_if<Copy>(&work)) {
    memory.run(*copy);
  } else if (const auto* fill = std::get_if<Fill>(&work)) {
    memory.run(*fill);
  } else {
    return outcome;
  }
  if (is_kernel(work)) {
    ++driver().kernel_runs[kernel_name(work)];
  }
  driver().pseudo_time += kStartNanoseconds + outcome.instructions;
  return outcome;
}

}  // namespace actuon::vgpu

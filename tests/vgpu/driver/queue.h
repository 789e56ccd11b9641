// Work waits in its stream until the host waits for it, so a missing wait shows as stale data.

#pragma once

#include "tests/vgpu/driver/driver.h"

namespace actuon::vgpu {

/// The stream of the current context that `handle` names. Null names the legacy stream, which is a
/// fault during capture.
std::shared_ptr<Stream> find_stream(CUstream handle);

/// Queues the task, or adds its work to the graph that the stream is capturing.
void submit(const std::shared_ptr<Stream>& stream, Task task, CUfunction function = nullptr);

Milestone end_of(const std::shared_ptr<Stream>& stream);

/// Runs what the milestone needs, and nothing else.
void wait_for(const Milestone& milestone);
void wait_for(Context& context);

/// Ends the call with "not ready" the first time that it meets unfinished work, and for as long as
/// that hangs. Otherwise runs it.
void poll(const Milestone& milestone);

/// Whether a test has asked that the launch now being made hangs.
bool take_hang();

/// `predecessors` is for a kernel at the end of a programmatic edge.
Outcome run_work(const Work& work, const Predecessors* predecessors = nullptr);
Outcome run_host_kernel(const HostLaunch& launch);

ExecutableGraph make_executable(const Graph& graph, Context& context);
void run_graph(const ExecutableGraph& graph);

/// Checks a launch against the device's and the kernel's limits, and copies its arguments.
Launch prepare_launch(CUfunction function, const Dimensions& grid, const Dimensions& block,
                      unsigned shared_bytes, void** arguments, void** extra);

/// These check that each side lies in one allocation.
Copy prepare_copy(const CUDA_MEMCPY3D& description);
Fill prepare_fill(const CUDA_MEMSET_NODE_PARAMS& description);

/// Invalidates the capture, and faults.
[[noreturn]] void spoil(Capture& capture, CUresult code, const char* reason);

/// Faults if a capture forbids this thread to allocate, free or wait. `action` is a gerund.
void check_safe_during_capture(const char* action);

/// Takes the capture's streams out of it, and destroys a graph that it still owns.
void end_capture(Capture& capture);

}  // namespace actuon::vgpu

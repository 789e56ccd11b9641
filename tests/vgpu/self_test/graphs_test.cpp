#include <thread>

#include "tests/vgpu/self_test/gpu.h"

using namespace actuon::vgpu;

namespace {

constexpr CUresult kUnsupported = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;

struct Graphs : Gpu {
  Graphs() {
    function("increment");  // Loading the module is illegal once a capture has begun.
    REQUIRE_OK(cuStreamCreate(&side, CU_STREAM_NON_BLOCKING));
    REQUIRE_OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  }
  ~Graphs() {
    if (graph != nullptr) {
      cuGraphDestroy(graph);
    }
  }

  void begin(CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL) {
    REQUIRE_OK(cuStreamBeginCapture(stream, mode));
  }
  CUresult end() { return cuStreamEndCapture(stream, &graph); }

  void order(CUstream earlier, CUstream later) const {
    REQUIRE_OK(cuEventRecord(event, earlier));
    REQUIRE_OK(cuStreamWaitEvent(later, event, 0));
  }

  CUresult replay(int times = 1) {
    CUgraphExec executable = nullptr;
    REQUIRE_OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    REQUIRE_OK(cuGraphUpload(executable, stream));
    for (int time = 0; time < times; ++time) {
      REQUIRE_OK(cuGraphLaunch(executable, stream));
    }
    REQUIRE_OK(cuGraphExecDestroy(executable));
    return cuStreamSynchronize(stream);
  }

  /// Captures `first` and `second`, which are given a stream, on parallel branches, and runs them.
  template <typename First, typename Second>
  CUresult run_in_parallel(First first, Second second) {
    begin();
    order(stream, side);
    REQUIRE_OK(first(stream));
    REQUIRE_OK(second(side));
    order(side, stream);
    REQUIRE_OK(end());
    return replay();
  }

  auto increment(CUdeviceptr in, CUdeviceptr out) {
    return [this, in, out](CUstream on) { return launch(on, "increment", {}, in, out); };
  }

  CUdeviceptr memory = zeros(256);
  CUstream side = nullptr;
  CUevent event = nullptr;
  CUgraph graph = nullptr;
};

}  // namespace

TEST_CASE_FIXTURE(Graphs, "captured work runs at each graph launch, and not before") {
  const std::int64_t launches = actuon_vgpu_counter("graph_launches");
  const std::int64_t nodes = actuon_vgpu_counter("kernel_nodes_run");
  const std::int64_t direct = actuon_vgpu_counter("kernel_launches");
  begin();
  REQUIRE_OK(increment(memory, memory)(stream));
  order(stream, side);
  REQUIRE_OK(increment(memory, memory + 4)(stream));
  REQUIRE_OK(increment(memory, memory + 8)(side));
  order(side, stream);
  REQUIRE_OK(increment(memory + 8, memory + 4)(stream));
  REQUIRE_OK(end());
  REQUIRE_OK(cuCtxSynchronize());
  CHECK(download<int>(memory, 3) == std::vector{0, 0, 0});

  REQUIRE_OK(replay(3));
  CHECK(download<int>(memory, 3) == std::vector{3, 5, 4});
  CHECK(actuon_vgpu_counter("graph_launches") == launches + 3);
  CHECK(actuon_vgpu_counter("kernel_nodes_run") == nodes + 12);
  CHECK(actuon_vgpu_counter("kernel_launches") == direct);
}

TEST_CASE_FIXTURE(Graphs, "an illegal call fails, and spoils the capture") {
  CUdeviceptr more = 0;
  begin();
  SUBCASE("waiting for the stream") {
    CHECK_FAULT(cuStreamSynchronize(stream), kUnsupported, "illegal during capture");
  }
  SUBCASE("querying the stream") {
    CHECK_FAULT(cuStreamQuery(stream), kUnsupported, "querying a stream");
  }
  SUBCASE("waiting for the context") {
    CHECK_FAULT(cuCtxSynchronize(), kUnsupported, "waiting for the context");
  }
  SUBCASE("querying a captured event") {
    REQUIRE_OK(cuEventRecord(event, stream));
    CHECK_FAULT(cuEventQuery(event), CUDA_ERROR_CAPTURED_EVENT, "recorded in a capture");
  }
  SUBCASE("waiting for an event from outside") {
    REQUIRE_OK(cuEventRecord(event, side));
    CHECK_FAULT(cuStreamWaitEvent(stream, event, 0), CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "cross");
  }
  SUBCASE("allocating") {
    CHECK_FAULT(cuMemAlloc(&more, 4), kUnsupported, "allocating memory");
  }
  SUBCASE("freeing") {
    CHECK_FAULT(cuMemFree(memory), kUnsupported, "freeing memory");
  }
  SUBCASE("using the legacy stream") {
    CHECK_FAULT(cuMemsetD8(memory, 0, 4), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "legacy stream");
  }
  CHECK(increment(memory, memory)(stream) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  CHECK(end() == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  CHECK(graph == nullptr);
  CHECK(run("increment", {}, memory, memory) == CUDA_SUCCESS);
}

TEST_CASE_FIXTURE(Graphs, "a fork that is not joined fails the capture") {
  begin();
  order(stream, side);
  REQUIRE_OK(increment(memory, memory)(side));
  CHECK_FAULT(end(), CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "not joined");
}

TEST_CASE_FIXTURE(Graphs, "another thread may allocate during a thread-local capture only") {
  const auto allocate_elsewhere = [&] {
    CUresult result = CUDA_ERROR_UNKNOWN;
    std::thread([&] {
      CUdeviceptr address = 0;
      cuCtxSetCurrent(context);
      result = cuMemAlloc(&address, 4);
    }).join();
    return result;
  };
  begin(CU_STREAM_CAPTURE_MODE_GLOBAL);
  CHECK(allocate_elsewhere() == kUnsupported);
  CHECK(end() == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  begin(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  CHECK(allocate_elsewhere() == CUDA_SUCCESS);
  CHECK(end() == CUDA_SUCCESS);
}

TEST_CASE_FIXTURE(Graphs, "parallel nodes race if one writes a byte that the other touches") {
  constexpr CUresult kFailed = CUDA_ERROR_LAUNCH_FAILED;
  const auto every = [&](int stride, CUdeviceptr start) {
    return [this, stride, start](CUstream on) {
      return launch(on, "write_bytes", {1, 32}, start, stride);
    };
  };
  SUBCASE("interleaved bytes do not race") {
    CHECK(run_in_parallel(every(2, memory), every(2, memory + 1)) == CUDA_SUCCESS);
  }
  SUBCASE("two reads do not race") {
    CHECK(run_in_parallel(increment(memory, memory + 4), increment(memory, memory + 8)) ==
          CUDA_SUCCESS);
  }
  SUBCASE("two writes") {
    CHECK_FAULT(run_in_parallel(every(2, memory), every(3, memory + 59)), kFailed, "offset 62 of");
  }
  SUBCASE("a write and a read") {
    CHECK_FAULT(run_in_parallel(every(1, memory + 3), increment(memory, memory + 64)), kFailed,
                "node 0 (kernel write_bytes) writes and node 1 (kernel increment) reads");
  }
  SUBCASE("a copy and a memset") {
    const auto copy = [&](CUstream on) { return cuMemcpyDtoDAsync(memory + 64, memory, 8, on); };
    const auto fill = [&](CUstream on) { return cuMemsetD8Async(memory + 7, 0, 8, on); };
    CHECK_FAULT(run_in_parallel(copy, fill), kFailed, "(copy) reads and node 1 (memset) writes");
  }
  SUBCASE("at the far end of 300 MB") {
    const CUdeviceptr last = allocate(300'000'000) + 299'999'996;
    CHECK_FAULT(run_in_parallel(increment(memory, last), increment(memory, last)), kFailed,
                "offset 299999996");
  }
}

TEST_CASE_FIXTURE(Graphs, "in a graph built node by node, any path orders two nodes") {
  REQUIRE_OK(cuGraphCreate(&graph, 0));
  CUgraphNode nodes[4] = {};
  const CUDA_MEMSET_NODE_PARAMS fill{memory, 0, 41, 4, 1, 1};
  REQUIRE_OK(cuGraphAddMemsetNode(&nodes[0], graph, nullptr, 0, &fill, context));
  REQUIRE_OK(cuGraphAddEmptyNode(&nodes[1], graph, &nodes[0], 1));
  CUdeviceptr out = memory + 4;
  void* arguments[] = {&memory, &out};
  const CUDA_KERNEL_NODE_PARAMS kernel{function("increment"), 1, 1, 1, 1, 1, 1, 0, arguments};
  REQUIRE_OK(cuGraphAddKernelNode(&nodes[2], graph, &nodes[1], 1, &kernel));

  int* pinned = nullptr;
  REQUIRE_OK(cuMemAllocHost(reinterpret_cast<void**>(&pinned), 4));
  const CUDA_MEMCPY3D copy{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                           .srcDevice = out,
                           .dstMemoryType = CU_MEMORYTYPE_HOST,
                           .dstHost = pinned,
                           .WidthInBytes = 4,
                           .Height = 1,
                           .Depth = 1};
  out = 0;  // The node has its own copy of the arguments.
  SUBCASE("with the last edge") {
    REQUIRE_OK(cuGraphAddMemcpyNode(&nodes[3], graph, &nodes[2], 1, &copy, context));
    REQUIRE_OK(replay());
    CHECK(*pinned == 42);
  }
  SUBCASE("without it") {
    REQUIRE_OK(cuGraphAddMemcpyNode(&nodes[3], graph, &nodes[1], 1, &copy, context));
    CHECK_FAULT(replay(), CUDA_ERROR_LAUNCH_FAILED, "graph race");
  }
  std::size_t count = 0;
  REQUIRE_OK(cuGraphGetNodes(graph, nullptr, &count));
  CHECK(count == 4);
}

TEST_CASE_FIXTURE(Graphs, "a disabled node is skipped by later launches, but not by queued ones") {
  REQUIRE_OK(cuGraphCreate(&graph, 0));
  void* arguments[] = {&memory, &memory};
  const CUDA_KERNEL_NODE_PARAMS kernel{function("increment"), 1, 1, 1, 1, 1, 1, 0, arguments};
  CUgraphNode node = nullptr;
  CUgraphExec executable = nullptr;
  REQUIRE_OK(cuGraphAddKernelNode(&node, graph, nullptr, 0, &kernel));
  REQUIRE_OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  for (const unsigned enabled : {0, 0, 1, 0}) {
    REQUIRE_OK(cuGraphLaunch(executable, stream));
    REQUIRE_OK(cuGraphNodeSetEnabled(executable, node, enabled));
  }
  REQUIRE_OK(cuStreamSynchronize(stream));
  CHECK(download<int>(memory, 1)[0] == 2);

  REQUIRE_OK(cuGraphDestroy(graph));
  graph = nullptr;
  CHECK_FAULT(cuGraphNodeSetEnabled(executable, node, 1), CUDA_ERROR_INVALID_VALUE, "live graph");
}

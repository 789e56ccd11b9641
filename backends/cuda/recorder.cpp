#include "backends/cuda/recorder.h"

namespace actuon::cuda {
namespace {

/// What a block may have without the kernel asking for more.
constexpr std::size_t kDefaultSharedBytes = 48 << 10;

/// The first with programmatic dependent launch.
constexpr int kOverlapArchitecture = 90;

}  // namespace

Status Workshop::open(const CudaSettings& settings) {
  const Driver& driver = device_.driver();
  overlap_ = settings.overlap && driver.has_programmatic_edges() &&
             device_.target().architecture >= kOverlapArchitecture;
  CUstream stream = nullptr;
  ACTUON_TRY(driver.create_stream(&stream, CU_STREAM_NON_BLOCKING));
  capture_stream_ = stream;
  return ok();
}

void Workshop::close() {
  const Driver& driver = device_.driver();
  modules_.unload(driver);
  if (capture_stream_ != nullptr) {
    driver.destroy_stream.unchecked(capture_stream_);
    capture_stream_ = nullptr;
  }
}

Status Recorder::add_kernel(const Launch& launch, const void* arguments) {
  ACTUON_ASSIGN(CUfunction function, workshop_.modules_.find(driver_, launch.kernel));
  if (launch.shared_bytes > kDefaultSharedBytes) {
    // The device's limit and not this launch's size, so that no launch lowers it for another.
    const auto most = static_cast<int>(workshop_.device().target().block_shared_bytes);
    ACTUON_TRY(driver_.set_function_attribute(
        function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most));
  }
  const CUDA_KERNEL_NODE_PARAMS_v2 parameters{
      .func = function,
      .gridDimX = static_cast<unsigned>(launch.blocks),
      .gridDimY = 1,
      .gridDimZ = 1,
      .blockDimX = static_cast<unsigned>(launch.threads),
      .blockDimY = 1,
      .blockDimZ = 1,
      .sharedMemBytes = static_cast<unsigned>(launch.shared_bytes),
      .kernelParams = const_cast<void**>(&arguments),
  };
  Node node;
  ACTUON_ASSIGN(node.overlaps, can_overlap(function));
  ACTUON_TRY(driver_.add_kernel_node(&node.handle, graph_, nullptr, 0, &parameters));
  return append(node);
}

Result<bool> Recorder::can_overlap(CUfunction function) const {
  // A build for older GPUs runs here from its PTX, which does not wait for a predecessor.
  int architecture = 0;
  if (workshop_.overlap_) {
    ACTUON_TRY(
        driver_.get_function_attribute(&architecture, CU_FUNC_ATTRIBUTE_PTX_VERSION, function));
  }
  return architecture >= kOverlapArchitecture;
}

Status Recorder::begin_capture() {
  return driver_.begin_capture(workshop_.capture_stream_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

Status Recorder::end_capture(const Status& captured) {
  CUgraph child = nullptr;
  const Status ended = driver_.end_capture(workshop_.capture_stream_, &child);
  Status status = captured.ok() ? ended : captured;
  Node node;
  if (status.ok()) {
    status = driver_.add_child_node(&node.handle, graph_, nullptr, 0, child);
  }
  if (child != nullptr) {
    driver_.destroy_graph.unchecked(child);
  }
  return status.ok() ? append(node) : status;
}

Status Recorder::copy(const CUDA_MEMCPY3D& copy) {
  Node node;
  ACTUON_TRY(
      driver_.add_copy_node(&node.handle, graph_, nullptr, 0, &copy, workshop_.device().context()));
  return append(node);
}

Status Recorder::append(const Node& node) {
  for (const Node& earlier : waits_) {
    // Where branches join, the step waits in the ordinary way.
    const bool programmatic = node.overlaps && earlier.overlaps && waits_.size() == 1;
    ACTUON_TRY(programmatic ? driver_.add_programmatic_edge(graph_, earlier.handle, node.handle)
                            : driver_.add_edges(graph_, &earlier.handle, &node.handle, 1));
  }
  last_ = node;
  waits_ = {&last_, 1};
  return ok();
}

}  // namespace actuon::cuda

#include "tests/vgpu/driver/queue.h"

#include <utility>

using namespace actuon::vgpu;

namespace {

/// Whether every captured node leads to the end of the stream in which the capture began.
bool is_joined(const Capture& capture) {
  NodeSet reached = capture.origin->frontier;
  for (std::size_t index = capture.graph.nodes.size(); index-- > 0;) {
    if (!reached.contains(index)) {
      return false;
    }
    const NodeSet& dependencies = capture.graph.nodes[index].dependencies;
    reached.insert(dependencies.begin(), dependencies.end());
  }
  return true;
}

}  // namespace

void actuon::vgpu::spoil(Capture& capture, CUresult code, const char* reason) {
  capture.invalidated = true;
  fail(code, "%s", reason);
}

void actuon::vgpu::check_safe_during_capture(const char* action) {
  const CUstreamCaptureMode thread_mode = this_thread().capture_mode;
  for (const std::shared_ptr<Capture>& capture : driver().captures) {
    const bool forbids = capture->thread == std::this_thread::get_id()
                             ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
                                   thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED
                             : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                   thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (forbids) {
      spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            format("%s is illegal during capture", action).c_str());
    }
  }
}

void actuon::vgpu::end_capture(Capture& capture) {
  capture.ended = true;
  for (const std::shared_ptr<Stream>& stream : std::exchange(capture.streams, {})) {
    stream->capture = nullptr;
    stream->frontier.clear();
  }
  std::erase_if(driver().captures, [&](const auto& other) { return other.get() == &capture; });
}

extern "C" {

CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode) {
  return call(__func__, [&] {
    const std::shared_ptr<Stream> stream = find_stream(handle);
    if (stream == stream->context->legacy_stream) {
      fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
    }
    if (stream->capture != nullptr) {
      fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is already capturing");
    }
    stream->capture = std::make_shared<Capture>(
        Capture{{}, stream.get(), {stream}, mode, std::this_thread::get_id()});
    driver().captures.push_back(stream->capture);
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return call(__func__, [&] {
    required(graph) = nullptr;
    const std::shared_ptr<Stream> stream =
        driver().streams.get(handle, current_context_even_if_lost());
    const std::shared_ptr<Capture> capture = stream->capture;
    if (capture == nullptr) {
      fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
    }
    if (capture->origin != stream.get()) {
      spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began in another stream");
    }
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        capture->thread != std::this_thread::get_id()) {
      spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
            "the capture began in another thread");
    }
    const bool joined = is_joined(*capture);
    end_capture(*capture);
    current_context();
    if (capture->invalidated) {
      answer(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    }
    if (!joined) {
      fail(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a forked stream was not joined before the end");
    }
    for (Node& node : capture->graph.nodes) {
      node.handle = reinterpret_cast<CUgraphNode>(new_handle_value());
    }
    *graph = driver().graphs.add(std::make_shared<Graph>(std::move(capture->graph)));
  });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  return call(__func__, [&] {
    const Context& context = current_context();
    const bool legacy = handle == nullptr || handle == CU_STREAM_LEGACY;
    const Capture* capture =
        legacy ? nullptr : driver().streams.get(handle, context)->capture.get();
    required(status) = capture == nullptr     ? CU_STREAM_CAPTURE_STATUS_NONE
                       : capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                              : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return call(__func__, [&] { std::swap(required(mode), this_thread().capture_mode); });
}

}  // extern "C"

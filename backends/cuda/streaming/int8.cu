// The entry points of the streaming kernels for weights that are stored as bytes.

#include "backends/cuda/streaming/block.cuh"

#define ACTUON_STREAMING_KERNEL(tile)                                                       \
  ACTUON_KERNEL(actuon_streaming_##tile##_int8, kStreamingThreads, 2, StreamingArguments) { \
    StreamingBlock<2, kStreaming##tile##OfBytes>(arguments).run();                          \
  }

namespace actuon::cuda {

ACTUON_STREAMING_KERNEL(64x128)
ACTUON_STREAMING_KERNEL(64x64)
ACTUON_STREAMING_KERNEL(16x64)

}  // namespace actuon::cuda

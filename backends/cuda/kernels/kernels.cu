// The entry points of the one module that the backend loads. backends/cuda/kernels.h lists them.

#include "backends/cuda/kernels/attention.cuh"
#include "backends/cuda/kernels/copy.cuh"
#include "backends/cuda/kernels/gemm.cuh"
#include "backends/cuda/kernels/pointwise.cuh"
#include "backends/cuda/kernels/pool.cuh"
#include "backends/cuda/kernels/rows.cuh"

// __grid_constant__ lets a kernel refer to its arguments without copying them to local memory.
// Without the bound of one block, ptxas spills a few registers to fit more on a multiprocessor.
#define ACTUON_KERNEL(name, threads, Arguments)            \
  extern "C" __global__ void __launch_bounds__(threads, 1) \
      name(const __grid_constant__ Arguments arguments)

namespace actuon::cuda {

ACTUON_KERNEL(actuon_matmul_large, kLargeTile.threads(), GemmArguments) {
  GemmBlock<Product::Matmul, kLargeTile>::run(arguments);
}

ACTUON_KERNEL(actuon_matmul_medium, kMediumTile.threads(), GemmArguments) {
  GemmBlock<Product::Matmul, kMediumTile>::run(arguments);
}

ACTUON_KERNEL(actuon_matmul_small, kSmallTile.threads(), GemmArguments) {
  GemmBlock<Product::Matmul, kSmallTile>::run(arguments);
}

ACTUON_KERNEL(actuon_convolution_large, kLargeTile.threads(), GemmArguments) {
  GemmBlock<Product::Convolution, kLargeTile>::run(arguments);
}

ACTUON_KERNEL(actuon_convolution_medium, kMediumTile.threads(), GemmArguments) {
  GemmBlock<Product::Convolution, kMediumTile>::run(arguments);
}

ACTUON_KERNEL(actuon_convolution_small, kSmallTile.threads(), GemmArguments) {
  GemmBlock<Product::Convolution, kSmallTile>::run(arguments);
}

ACTUON_KERNEL(actuon_attention_many, kAttentionThreads, AttentionArguments) {
  AttentionBlock<kManyQueries>(arguments).run();
}

ACTUON_KERNEL(actuon_attention_few, kAttentionThreads, AttentionArguments) {
  AttentionBlock<kFewQueries>(arguments).run();
}

ACTUON_KERNEL(actuon_norm, kMaxRowThreads, RowArguments) {
  norm(arguments);
}

ACTUON_KERNEL(actuon_softmax, kMaxRowThreads, RowArguments) {
  softmax(arguments);
}

ACTUON_KERNEL(actuon_max_pool, kQuadThreads, PoolArguments) {
  max_pool(arguments);
}

ACTUON_KERNEL(actuon_pointwise, kPointwiseThreads, PointwiseArguments) {
  pointwise(arguments);
}

ACTUON_KERNEL(actuon_copy, kQuadThreads, CopyArguments) {
  copy(arguments);
}

}  // namespace actuon::cuda

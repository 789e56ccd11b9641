// Conformance cases for the tile sizes and special paths of each provider.
#pragma once

#include "tests/backends/conformance/cases/cases.h"

namespace actuon::conformance {

/// Each runs only under the candidates of the provider that it was written for.
Cases cuda_cases();

/// A matmul that ends an adaptive layer: every row has the same gate, and the residual is float32.
void check_gated_rows(CaseBuilder& test, DType type);
/// Bytes, and then scales, that the step before writes. The matmul waits for nothing else, so it
/// starts early.
void check_computed_bytes(CaseBuilder& test, DType type);

void add_attention_tile_cases(Cases& cases);
void add_cublaslt_cases(Cases& cases);
void add_cudnn_cases(Cases& cases);
void add_gemm_cases(Cases& cases);
void add_plain_cases(Cases& cases);
void add_streaming_cases(Cases& cases);

}  // namespace actuon::conformance

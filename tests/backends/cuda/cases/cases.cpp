#include "tests/backends/cuda/cases/cases.h"

namespace actuon::conformance {

void check_gated_rows(CaseBuilder& test, DType type) {
  const Dims shape{1, 50, 72};
  const View left = test.input({1, shape[1], 128}, Layout::Dense, type);
  for (const bool scaled : {false, true}) {
    std::vector<View> inputs = MatmulForm{.scaled = scaled}.operands(test, left, shape[2]);
    inputs[Epilogue::kGate] = broadcast(slice(test.weight({1, 3, shape[2]}), 1, 1, 1), shape);
    inputs[Epilogue::kResidual] = test.input(shape);
    test.check(Matmul{}, inputs);
  }
}

void check_computed_bytes(CaseBuilder& test, DType type) {
  const View left = test.weight({1, 40, 128}, 1, Layout::Whole, type);
  for (const int slot : {Matmul::kRight, Matmul::kScales}) {
    std::vector<View> inputs = MatmulForm{.scaled = true}.operands(test, left, 24);
    inputs[slot] = test.compute(Copy{}, {inputs[slot]});
    test.check(Copy{}, {test.compute(Matmul{}, inputs)});
  }
}

Cases cuda_cases() {
  Cases all;
  const auto add_for = [&](const std::string& provider, void (*add_cases)(Cases&)) {
    Cases cases;
    add_cases(cases);
    for (Case& test : cases) {
      test.name = provider + "/" + test.name;
      test.candidates = provider + "/";
      all.push_back(test);
    }
  };
  add_for("attention", add_attention_tile_cases);
  add_for("cublaslt", add_cublaslt_cases);
  add_for("cudnn", add_cudnn_cases);
  add_for("gemm", add_gemm_cases);
  add_for("plain", add_plain_cases);
  add_for("streaming", add_streaming_cases);
  return all;
}

}  // namespace actuon::conformance

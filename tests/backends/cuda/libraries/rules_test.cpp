// What cuBLASLt is given, which needs no device.

#include "backends/cuda/cublaslt/defects.h"
#include "tests/backends/cuda/libraries/one_step.h"

namespace actuon::cuda::cublaslt {
namespace {

constexpr Target kOrin{.architecture = 87};
constexpr Target kH100{.architecture = 90};

std::string treatment_of(const OneStep& step, const Target& target = kH100) {
  const std::optional<Product> product = product_of(step.problem(target));
  if (!product) {
    return "none";
  }
  return std::string(product->task.is_whole() ? "whole" : "sums") +
         (is_preferred(*product) ? ", preferred" : "");
}

OneStep matmul(DType type, int rows, int columns, int depth, OneStep::Parts parts = {},
               Activation activation = Activation::None) {
  return {Matmul{{.first = activation}}, type, {1, rows, depth}, {1, columns, depth}, parts};
}

TEST_CASE("cuBLASLt computes only the epilogues that are exactly ours") {
  CHECK(treatment_of(matmul(DType::F32, 8, 8, 8, {.bias = true, .residual = true})) == "whole");
  CHECK(treatment_of(matmul(DType::F16, 8, 8, 8, {.residual = true})) == "whole");
  CHECK(treatment_of(matmul(DType::F16, 8, 8, 8, {.bias = true})) == "sums");
  CHECK(treatment_of(matmul(DType::F16, 8, 6, 8, {.bias = true})) == "none");
  for (int number = 1; number < kActivationCount; ++number) {
    const auto activation = static_cast<Activation>(number);
    CHECK(treatment_of(matmul(DType::F32, 8, 8, 8, {}, activation)) == "sums");
    CHECK(treatment_of({Matmul{{.last = activation}}, DType::F32, {1, 8, 8}, {1, 8, 8}, {}}) ==
          "sums");
  }
}

TEST_CASE("cuBLASLt declines pairs and weights of bytes, even as sums") {
  const Dims factor{1, 512, 2048};
  const View plain[] = {
      dense_view(0, DType::BF16, factor), dense_view(1, DType::BF16, factor), {}, {}, {}};
  const View scaled[] = {plain[0], dense_view(1, DType::U8, factor), {}, {},
                         {},       dense_view(2, DType::F32, {512})};
  const auto takes = [](const Matmul& op, std::span<const View> inputs) {
    const Step step{op, inputs, dense_view(3, DType::F32, {1, 512, op.paired ? 256 : 512})};
    return product_of(Problem{step, {}, kH100, CudaSettings{}.workspace_bytes}).has_value();
  };
  CHECK(takes({}, plain));
  CHECK_FALSE(takes({.paired = true}, plain));
  CHECK_FALSE(takes({}, scaled));
}

TEST_CASE("the fixed rules give cuBLASLt large, aligned products of more than 64 rows") {
  CHECK(treatment_of(matmul(DType::F32, 602, 512, 512, {.bias = true})) == "whole, preferred");
  CHECK(treatment_of(matmul(DType::F32, 100, 512, 512, {.bias = true})) == "whole");
  CHECK(treatment_of(matmul(DType::BF16, 65, 4096, 4096)) == "whole, preferred");
  CHECK(treatment_of(matmul(DType::BF16, 64, 4096, 4096)) == "whole");
  CHECK(treatment_of(matmul(DType::BF16, 602, 512, 516)) == "whole");
}

TEST_CASE("a second pass is preferred only for deep products, where the library is much faster") {
  const OneStep deep = matmul(DType::F16, 768, 1152, 4304, {.bias = true});
  CHECK(treatment_of(deep) == "sums, preferred");
  CHECK(treatment_of(deep, kOrin) == "sums");
  CHECK(treatment_of(matmul(DType::F16, 768, 4304, 1152, {.bias = true})) == "sums");
}

bool is_defective(const OneStep& step, int architecture, int version, int algorithm, int splits) {
  const Target target{.architecture = architecture};
  return has_known_defect(product_of(step.problem(target)).value(), version, algorithm, splits);
}

TEST_CASE("an algorithm is defective only on the GPUs and in the versions that NVIDIA lists") {
  const OneStep step = matmul(DType::F16, 128, 128, 512);
  CHECK(is_defective(step, 110, 130100, 66, 1));
  CHECK(!is_defective(step, 110, 130300, 66, 1));
  CHECK(!is_defective(step, 110, 130100, 21, 1));
  CHECK(!is_defective(step, 90, 130100, 66, 4));
  CHECK(is_defective(step, 90, 130700, 66, 3));
  CHECK(!is_defective(step, 90, 130800, 66, 3));
  CHECK(!is_defective(step, 87, 120604, 66, 3));
}

TEST_CASE("on sm_120, so is any algorithm for a batch that shares a factor") {
  // Its rows of pixels are the batch, and share the filters.
  const OneStep shared{Convolution{.window = {.stride = {1, 2, 2}}},
                       DType::F32,
                       {2, 1, 60, 20, 512},
                       {512, 1, 1, 1, 512},
                       {}};
  const OneStep separate{Matmul{}, DType::F32, {2, 64, 64}, {2, 64, 64}, {}};
  CHECK(is_defective(shared, 120, 130100, 21, 1));
  CHECK(!is_defective(shared, 120, 130002, 21, 1));
  CHECK(!is_defective(shared, 90, 130100, 21, 1));
  CHECK(!is_defective(separate, 120, 130100, 21, 1));
}

TEST_CASE("a convolution is a product of matrices if it has one tap and two axes hold its pixels") {
  const auto convolution = [](int taps, int stride, int height) -> OneStep {
    return {Convolution{.window = {.stride = {1, stride, stride}}},
            DType::F32,
            {2, 1, height, 20, 512},
            {512, 1, taps, taps, 512},
            {.bias = true}};
  };
  CHECK(treatment_of(convolution(1, 1, 15)) == "whole, preferred");
  CHECK(treatment_of(convolution(1, 2, 60)) == "whole");
  CHECK(treatment_of(convolution(1, 2, 15)) == "none");
  CHECK(treatment_of(convolution(3, 1, 15)) == "none");
}

}  // namespace
}  // namespace actuon::cuda::cublaslt

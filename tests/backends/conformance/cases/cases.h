// The standard cases, one file for each operator, and what those files share.
#pragma once

#include <array>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "tests/backends/conformance/case_builder.h"
#include "tests/backends/conformance/suite.h"

namespace actuon::conformance {

using Cases = std::vector<Case>;

void add_attention_cases(Cases& cases);
void add_choice_cases(Cases& cases);
void add_convolution_cases(Cases& cases);
void add_copy_cases(Cases& cases);
void add_gather_cases(Cases& cases);
void add_group_norm_cases(Cases& cases);
void add_matmul_cases(Cases& cases);
void add_matmul_form_cases(Cases& cases);
void add_norm_cases(Cases& cases);
void add_pointwise_cases(Cases& cases);
void add_pool_cases(Cases& cases);
void add_program_cases(Cases& cases);
void add_random_cases(Cases& cases);
void add_reduce_cases(Cases& cases);
void add_resize_cases(Cases& cases);
void add_rounding_cases(Cases& cases);
void add_scatter_cases(Cases& cases);
void add_softmax_cases(Cases& cases);
void add_top_k_cases(Cases& cases);

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

inline constexpr std::array kFloatTypes{DType::F32, DType::F16, DType::BF16};
inline constexpr std::array kHalfTypes{DType::F16, DType::BF16};

inline constexpr std::array kAwkwardLayouts{Layout::Misaligned, Layout::Padded,
                                            Layout::Ragged,     Layout::Strided,
                                            Layout::Transposed, Layout::Reversed};

/// Adds a case whose name is `format` filled in.
void add(Cases& cases, const std::function<void(CaseBuilder&)>& build, const char* format, ...)
    ACTUON_PRINTF(3, 4);

/// Adds a case for each type. The name ends in the type, unless that is float32.
void add_typed(Cases& cases, std::span<const DType> types,
               const std::function<void(CaseBuilder&, DType)>& build, const char* format, ...)
    ACTUON_PRINTF(4, 5);

/// Checks a step with each of its dense operands in turn, and then its output, moved by 1 and by 4
/// elements. The second keeps 16-byte alignment in float32, and loses it in 16 bits.
void check_each_shifted(CaseBuilder& test, const Operator& op,
                        const std::vector<Operand>& operands);

/// A choice from the epilogue's menu.
struct Finish {
  const char* name = "no epilogue";
  Epilogue epilogue;
  bool bias = false;
  bool gate = false;
  bool residual = false;
  Layout layout = Layout::Dense;  ///< Of the three operands.
  bool constant = false;          ///< Whether gate and residual are; a dense bias always is.
  // Unless set, these are the type of the step's first operand.
  std::optional<DType> result_type;  ///< It takes the place of `epilogue.result`.
  std::optional<DType> gate_type;
  std::optional<DType> residual_type;
};

/// Each part alone, each activation in each place, and the combinations that policies use.
std::span<const Finish> every_finish();
/// Each type as result, gate and residual, beside each other type.
std::span<const Finish> mixed_finishes();
/// Every part at once.
Finish full_finish(Layout layout = Layout::Dense);

/// Checks `op` on its two main operands, with new operands for the epilogue.
void check_finished(CaseBuilder& test, Operator op, const View& first, const View& second,
                    const Finish& finish, Layout output = Layout::Dense);
/// The same, given every slot of `inputs`, with those of the epilogue empty.
void check_finished(CaseBuilder& test, Operator op, std::vector<View> inputs, const Finish& finish,
                    Layout output = Layout::Dense);

/// Whether a matmul has its columns in pairs, and whether its right operand is bytes with scales.
struct MatmulForm {
  const char* name = "plain";
  bool paired = false;
  bool scaled = false;

  /// The inputs of a step whose output has `columns`, with none for the epilogue. Its sums have
  /// unit variance.
  std::vector<View> operands(CaseBuilder& test, const View& left, std::int64_t columns,
                             Layout layout = Layout::Whole, bool constant = true) const;
  /// Leaves out the parts of `finish` that the form cannot have.
  void check(CaseBuilder& test, const std::vector<View>& inputs, Finish finish,
             Layout output = Layout::Dense) const;
};

inline constexpr MatmulForm kMatmulForms[] = {
    {"paired", true, false}, {"int8", false, true}, {"paired int8", true, true}};

}  // namespace actuon::conformance

#include "tests/backends/conformance/cases/cases.h"

#include <cstdarg>
#include <cstdio>

namespace actuon::conformance {
namespace {

std::string formatted(const char* format, std::va_list arguments) ACTUON_PRINTF(1, 0);

std::string formatted(const char* format, std::va_list arguments) {
  std::array<char, 160> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  return text.data();
}

/// The end of a one-dimensional view, as `shape`.
View end_of(const View& line, const Dims& shape) {
  const std::int64_t count = element_count(shape);
  return reshape(slice(line, 0, line.shape[0] - count, count), shape);
}

View shifted_operand(CaseBuilder& test, const Operand& wanted, int shift) {
  Operand line = wanted;
  line.shape = {shift + element_count(wanted.shape)};
  return end_of(test.operand(line), wanted.shape);
}

}  // namespace

void add(Cases& cases, const std::function<void(CaseBuilder&)>& build, const char* format, ...) {
  std::va_list arguments;
  va_start(arguments, format);
  cases.push_back({formatted(format, arguments), build});
  va_end(arguments);
}

void add_typed(Cases& cases, std::span<const DType> types,
               const std::function<void(CaseBuilder&, DType)>& build, const char* format, ...) {
  std::va_list arguments;
  va_start(arguments, format);
  const std::string name = formatted(format, arguments);
  va_end(arguments);
  for (const DType type : types) {
    cases.push_back({type == DType::F32 ? name : name + ", " + name_of(type),
                     [build, type](CaseBuilder& test) { build(test, type); }});
  }
}

void check_each_shifted(CaseBuilder& test, const Operator& op,
                        const std::vector<Operand>& operands) {
  std::vector<View> aligned;
  aligned.reserve(operands.size());
  for (const Operand& wanted : operands) {
    aligned.push_back(test.operand(wanted));
  }
  const View result = test.check(op, aligned);
  for (const int shift : {1, 4}) {
    for (std::size_t slot = 0; slot < operands.size(); ++slot) {
      std::vector<View> inputs = aligned;
      inputs[slot] = shifted_operand(test, operands[slot], shift);
      test.check(op, inputs);
    }
    const View line =
        test.output({shift + element_count(result.shape)}, Layout::Dense, result.type);
    test.step(op, aligned, end_of(line, result.shape));
  }
}

std::span<const Finish> every_finish() {
  using enum Activation;
  static constexpr Finish kMenu[] = {
      {.name = "bias", .bias = true},
      {.name = "gate", .gate = true},
      {.name = "residual", .residual = true},
      {.name = "bias, relu", .epilogue = {Relu, None}, .bias = true},
      {.name = "bias, gelu", .epilogue = {Gelu, None}, .bias = true},
      {.name = "silu, gate", .epilogue = {Silu, None}, .gate = true},
      {.name = "bias, residual, relu", .epilogue = {None, Relu}, .bias = true, .residual = true},
      {.name = "tanh gelu, residual, silu", .epilogue = {GeluTanh, Silu}, .residual = true},
      {.name = "gate, tanh gelu", .epilogue = {None, GeluTanh}, .gate = true},
      {.name = "bias, mish, gate, tanh", .epilogue = {Mish, Tanh}, .bias = true, .gate = true},
      {.name = "tanh, residual, elu", .epilogue = {Tanh, Elu}, .residual = true},
      {.name = "bias, elu, sigmoid", .epilogue = {Elu, Sigmoid}, .bias = true},
      {.name = "sigmoid, residual, mish", .epilogue = {Sigmoid, Mish}, .residual = true},
      {"every part, constant", {Relu, Gelu}, true, true, true, Layout::Whole, true},
  };
  return kMenu;
}

std::span<const Finish> mixed_finishes() {
  using enum DType;
  static constexpr Finish kMenu[] = {
      {.gate = true, .residual = true, .result_type = F32, .gate_type = F16, .residual_type = BF16},
      {.gate = true, .residual = true, .result_type = F16, .gate_type = BF16, .residual_type = F32},
      {.gate = true, .residual = true, .result_type = BF16, .gate_type = F32, .residual_type = F16},
      {.bias = true, .residual = true, .result_type = F32, .residual_type = F16},
      {.bias = true, .residual = true, .result_type = F16, .residual_type = BF16},
      {.bias = true, .residual = true, .result_type = BF16, .residual_type = F32},
      {.bias = true, .residual = true, .result_type = F32, .residual_type = F32},
  };
  return kMenu;
}

Finish full_finish(Layout layout) {
  return {"every part", {Activation::Silu, Activation::Gelu}, true, true, true, layout};
}

void check_finished(CaseBuilder& test, Operator op, const View& first, const View& second,
                    const Finish& finish, Layout output) {
  check_finished(test, op, {first, second, {}, {}, {}}, finish, output);
}

void check_finished(CaseBuilder& test, Operator op, std::vector<View> inputs, const Finish& finish,
                    Layout output) {
  const View first = inputs[0];
  *epilogue_of(op) = finish.epilogue;
  epilogue_of(op)->result = finish.result_type.value_or(first.type);
  const Dims shape = test.shape_of(op, inputs);
  const auto whole = [&](std::optional<DType> type) {
    return test.operand({shape, finish.layout, type.value_or(first.type), finish.constant});
  };
  if (finish.bias) {
    const Dims channels{shape[shape.rank - 1]};
    const bool usual = finish.layout == Layout::Dense || finish.layout == Layout::Whole;
    inputs[Epilogue::kBias] = usual ? test.weight(channels) : test.input(channels, finish.layout);
  }
  if (finish.gate) {
    inputs[Epilogue::kGate] = whole(finish.gate_type);
  }
  if (finish.residual) {
    inputs[Epilogue::kResidual] = whole(finish.residual_type);
  }
  test.check(op, inputs, output);
}

}  // namespace actuon::conformance

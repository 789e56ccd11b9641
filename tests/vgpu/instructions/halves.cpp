// Arithmetic on float16 and bfloat16, single or in pairs: computed in double, then rounded.

#include <algorithm>

#include "tests/vgpu/instructions/floats.h"
#include "tests/vgpu/instructions/lanewise.h"

namespace actuon::vgpu {
namespace {

/// The difference between the exponent biases of float32 and float16.
constexpr float kHalfScale = 0x1p112F;

enum Modifier : std::uint32_t { kFlush = 1, kSaturate = 2, kRelu = 4, kPropagateNan = 8 };

using Function = double (*)(double a, double b, double c);

double add(double a, double b, double /*c*/) {
  return a + b;
}

double subtract(double a, double b, double /*c*/) {
  return a - b;
}

double multiply(double a, double b, double /*c*/) {
  return a * b;
}

/// The product is exact. The sum is rounded to odd, so that rounding it again is correct.
double multiply_add(double a, double b, double c) {
  const double product = a * b;
  const double sum = product + c;
  const double part = sum - product;
  const double error = (product - (sum - part)) + (c - part);
  if (!std::isfinite(sum) || error == 0 || (std::bit_cast<std::uint64_t>(sum) & 1) != 0) {
    return sum;
  }
  return std::nextafter(sum, std::copysign(HUGE_VAL, error));
}

double negate(double a, double /*b*/, double /*c*/) {
  return -a;
}

double absolute(double a, double /*b*/, double /*c*/) {
  return std::fabs(a);
}

double smaller(double a, double b, double /*c*/) {
  return minimum(a, b);
}

double larger(double a, double b, double /*c*/) {
  return maximum(a, b);
}

double power_of_two(double a, double /*b*/, double /*c*/) {
  return std::exp2(a);
}

double hyperbolic_tangent(double a, double /*b*/, double /*c*/) {
  return std::tanh(a);
}

std::uint16_t compute(Function function, const Instruction& instruction,
                      const std::array<std::uint16_t, 3>& inputs) {
  const Kind kind = instruction.type.kind;
  const auto has = [&](Modifier modifier) { return (instruction.variant & modifier) != 0; };
  const auto flush = [&](std::uint16_t bits) -> std::uint16_t {
    const int exponent_bits = kind == Kind::Half ? 0x7C00 : 0x7F80;
    return has(kFlush) && (bits & exponent_bits) == 0 ? bits & 0x8000 : bits;
  };
  const double a = widen(flush(inputs[0]), kind);
  const double b = widen(flush(inputs[1]), kind);
  double result = function(a, b, widen(flush(inputs[2]), kind));
  result = has(kPropagateNan) && std::isunordered(a, b) ? NAN : result;
  result = has(kSaturate) ? saturate(result) : result;
  result = has(kRelu) && result <= 0 ? 0 : result;
  return flush(narrow(result, kind, Rounding::Nearest));
}

void execute_function(Function function, Warp& warp, const Instruction& instruction,
                      LaneMask lanes) {
  Lanes<std::uint32_t> results{};
  for (const int lane : EachLane{lanes}) {
    for (int shift = 0; shift < 8 * instruction.type.bytes; shift += 16) {
      std::array<std::uint16_t, 3> inputs{};
      for (int index = 1; index < instruction.operand_count; ++index) {
        inputs[index - 1] = warp.values<std::uint32_t>(instruction.operands[index])[lane] >> shift;
      }
      results[lane] |= std::uint32_t{compute(function, instruction, inputs)} << shift;
    }
  }
  warp.mark(instruction.operands[0], lanes, warp.undefined_inputs());
  warp.write(instruction.operands[0], results, lanes);
}

template <Function function>
void execute(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  execute_function(function, warp, instruction, lanes);
}

template <Function function, int input_count>
Handler decode(Decoder& decoder) {
  decoder.take_any({"rn", "approx"});
  decoder.instruction().variant =
      (decoder.take("ftz") ? kFlush : 0U) | (decoder.take("sat") ? kSaturate : 0U) |
      (decoder.take("relu") ? kRelu : 0U) | (decoder.take("NaN") ? kPropagateNan : 0U);
  decoder.output_and_inputs(decoder.take_type(), input_count);
  return execute<function>;
}

}  // namespace

float widen(std::uint16_t bits, Kind kind) {
  if (kind == Kind::BrainFloat) {
    return std::bit_cast<float>(std::uint32_t{bits} << 16);
  }
  const std::uint32_t moved = (bits & 0x8000U) << 16 | (bits & 0x7FFFU) << 13;
  const bool finite = (bits & 0x7C00) != 0x7C00;
  return finite ? std::bit_cast<float>(moved) * kHalfScale
                : std::bit_cast<float>(moved | 0x7F800000U);
}

std::uint16_t narrow(double value, Kind kind, Rounding rounding) {
  if (std::isnan(value)) {
    return 0x7FFF;
  }
  const bool half = kind == Kind::Half;
  const int fraction_bits = half ? 10 : 7;
  const int max_exponent = half ? 15 : 127;
  const std::uint16_t infinity = half ? 0x7C00 : 0x7F80;
  const std::uint16_t sign = std::signbit(value) ? 0x8000 : 0;

  const int exponent = static_cast<int>(std::bit_cast<std::uint64_t>(value) >> 52 & 0x7FF) - 1023;
  if (exponent > max_exponent) {
    const bool outward = rounding == Rounding::Nearest || std::isinf(value) ||
                         rounding == (sign != 0 ? Rounding::Down : Rounding::Up);
    return sign | (outward ? infinity : infinity - 1);
  }
  // Adding a number whose last place is the result's last place makes the processor round, and
  // leaves the significand in the sum's low bits. A carry runs on into the exponent.
  const int scale = std::max(exponent, 1 - max_exponent);
  const auto anchor =
      std::bit_cast<double>(static_cast<std::uint64_t>(scale - fraction_bits + 52 + 1023) << 52);
  const auto significand =
      std::bit_cast<std::uint64_t>(value + std::copysign(anchor, value)) & 0xFFFF;
  return sign | (((scale + max_exponent - 1) << fraction_bits) + significand);
}

std::span<const Opcode> half_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"abs", Serves::Halves, decode<absolute, 1>},
      {"add", Serves::Halves, decode<add, 2>},
      {"ex2", Serves::Halves, decode<power_of_two, 1>},
      {"fma", Serves::Halves, decode<multiply_add, 3>},
      {"max", Serves::Halves, decode<larger, 2>},
      {"min", Serves::Halves, decode<smaller, 2>},
      {"mul", Serves::Halves, decode<multiply, 2>},
      {"neg", Serves::Halves, decode<negate, 1>},
      {"sub", Serves::Halves, decode<subtract, 2>},
      {"tanh", Serves::Halves, decode<hyperbolic_tangent, 1>},
  };
  return kOpcodes;
}

}  // namespace actuon::vgpu

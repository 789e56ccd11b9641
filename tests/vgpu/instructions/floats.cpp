// Arithmetic on float32 and float64. An `.approx` instruction gives the host's accurate result.

#include "tests/vgpu/instructions/floats.h"

#include <cfenv>

#include "tests/vgpu/instructions/lanewise.h"

namespace actuon::vgpu {
namespace {

void execute_with_modifiers(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  Instruction flushed = instruction;
  std::uint32_t scratch_slot = 0;
  for (int index = 1; instruction.flush && index < instruction.operand_count; ++index) {
    const Operand input = instruction.operands[index];
    if (input.bytes == 4) {
      Lanes<float> values;
      for (int lane = 0; lane < kWarpSize; ++lane) {
        values[lane] = flush_subnormal(warp.values<float>(input)[lane]);
      }
      flushed.operands[index].slot = scratch_slot++;
      warp.write(flushed.operands[index], values, kAllLanes);
      warp.mark(flushed.operands[index], kAllLanes, warp.undefined(input));
    }
  }

  if (instruction.rounding == Rounding::Nearest) {
    instruction.inner(warp, flushed, lanes);
  } else {
    constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    std::fesetround(kModes[static_cast<int>(instruction.rounding)]);
    instruction.inner(warp, flushed, lanes);
    std::fesetround(FE_TONEAREST);
  }

  const Operand output = instruction.operands[0];
  if (output.bytes == 4 && (instruction.flush || instruction.saturate)) {
    Lanes<float> results;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const float value = warp.values<float>(output)[lane];
      const float kept = instruction.flush ? flush_subnormal(value) : value;
      results[lane] = instruction.saturate ? saturate(kept) : kept;
    }
    warp.write(output, results, lanes);
  }
}

template <typename T>
T add(T a, T b) {
  return a + b;
}

template <typename T>
T subtract(T a, T b) {
  return a - b;
}

template <typename T>
T multiply(T a, T b) {
  return a * b;
}

template <typename T>
T multiply_add(T a, T b, T c) {
  return std::fma(a, b, c);
}

template <typename T>
T divide(T a, T b) {
  return a / b;
}

/// `div.approx` multiplies by a reciprocal, which is zero for the largest divisors.
float divide_approximately(float a, float b) {
  return a * (std::fabs(b) > 0x1p126F ? std::copysign(0.0F, b) : 1 / b);
}

template <typename T>
T reciprocal(T a) {
  return 1 / a;
}

template <typename T>
T square_root(T a) {
  return std::sqrt(a);
}

template <typename T>
T reciprocal_square_root(T a) {
  return static_cast<T>(1 / std::sqrt(static_cast<double>(a)));
}

template <typename T>
T negate(T a) {
  return -a;
}

template <typename T>
T absolute(T a) {
  return std::fabs(a);
}

template <typename T>
T copy_sign(T sign, T magnitude) {
  return std::copysign(magnitude, sign);
}

template <float (*choose)(float, float)>
float choose_or_nan(float a, float b) {
  return std::isunordered(a, b) ? NAN : choose(a, b);
}

float power_of_two(float a) {
  return std::exp2(a);
}

float logarithm(float a) {
  return std::log2(a);
}

float sine(float a) {
  return std::sin(a);
}

float cosine(float a) {
  return std::cos(a);
}

float hyperbolic_tangent(float a) {
  return std::tanh(a);
}

/// Takes `.ftz`, the type and the operands. An opcode without `for_double` has only float32.
template <auto for_float, auto for_double = nullptr>
Handler decode_plain(Decoder& decoder) {
  decoder.instruction().flush = decoder.take("ftz");
  const Type type = decoder.take_type();
  decoder.output_and_inputs(type, Lanewise<for_float>::kInputCount);
  if (type == kF32) {
    return with_float_modifiers(decoder, lanewise<for_float>());
  }
  if constexpr (!std::is_null_pointer_v<decltype(for_double)>) {
    return with_float_modifiers(decoder, Lanewise<for_double>::execute);
  }
  return nullptr;
}

template <auto for_float, auto for_double>
Handler decode_rounded(Decoder& decoder) {
  decoder.take_rounding();
  decoder.instruction().saturate = decoder.take("sat");
  return decode_plain<for_float, for_double>(decoder);
}

template <auto for_float, auto for_double = nullptr>
Handler decode_approximate(Decoder& decoder) {
  decoder.take_one({"approx"});
  return decode_plain<for_float, for_double>(decoder);
}

template <auto for_float, auto for_double>
Handler decode_rounded_or_approximate(Decoder& decoder) {
  if (!decoder.take_rounding()) {
    decoder.take_one({"approx", "full"});
  }
  return decode_plain<for_float, for_double>(decoder);
}

Handler decode_divide(Decoder& decoder) {
  return decoder.take("approx")
             ? decode_plain<divide_approximately>(decoder)
             : decode_rounded_or_approximate<divide<float>, divide<double>>(decoder);
}

template <auto for_float, auto for_double>
Handler decode_choice(Decoder& decoder) {
  return decoder.take("NaN") ? decode_plain<choose_or_nan<for_float>>(decoder)
                             : decode_plain<for_float, for_double>(decoder);
}

}  // namespace

Handler with_float_modifiers(Decoder& decoder, Handler handler) {
  Instruction& instruction = decoder.instruction();
  if (handler == nullptr ||
      (!instruction.flush && !instruction.saturate && instruction.rounding == Rounding::Nearest)) {
    return handler;
  }
  instruction.inner = handler;
  return vectorized<execute_with_modifiers>();
}

std::span<const Opcode> float_opcodes() {
  constexpr Serves kFloats = Serves::Floats;
  static constexpr Opcode kOpcodes[] = {
      {"abs", kFloats, decode_plain<absolute<float>, absolute<double>>},
      {"add", kFloats, decode_rounded<add<float>, add<double>>},
      {"copysign", kFloats, decode_plain<copy_sign<float>, copy_sign<double>>},
      {"cos", kFloats, decode_approximate<cosine>},
      {"div", kFloats, decode_divide},
      {"ex2", kFloats, decode_approximate<power_of_two>},
      {"fma", kFloats, decode_rounded<multiply_add<float>, multiply_add<double>>},
      {"lg2", kFloats, decode_approximate<logarithm>},
      {"mad", kFloats, decode_rounded<multiply_add<float>, multiply_add<double>>},
      {"max", kFloats, decode_choice<maximum<float>, maximum<double>>},
      {"min", kFloats, decode_choice<minimum<float>, minimum<double>>},
      {"mul", kFloats, decode_rounded<multiply<float>, multiply<double>>},
      {"neg", kFloats, decode_plain<negate<float>, negate<double>>},
      {"rcp", kFloats, decode_rounded_or_approximate<reciprocal<float>, reciprocal<double>>},
      {"rsqrt", kFloats,
       decode_approximate<reciprocal_square_root<float>, reciprocal_square_root<double>>},
      {"sin", kFloats, decode_approximate<sine>},
      {"sqrt", kFloats, decode_rounded_or_approximate<square_root<float>, square_root<double>>},
      {"sub", kFloats, decode_rounded<subtract<float>, subtract<double>>},
      {"tanh", kFloats, decode_approximate<hyperbolic_tangent>},
  };
  return kOpcodes;
}

}  // namespace actuon::vgpu

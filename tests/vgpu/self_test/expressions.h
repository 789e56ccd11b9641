// Code that the host compiler and nvcc both compile, so that each checks the other's result.

#pragma once

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define ACTUON_BOTH __host__ __device__ inline
#else
#define ACTUON_BOTH inline
#endif

inline constexpr int kIntegerResults = 20;
inline constexpr int kFloatResults = 20;

template <typename Signed, typename Unsigned>
ACTUON_BOTH void integer_expressions(Unsigned a, Unsigned b, std::int64_t* results) {
  const auto x = static_cast<Signed>(a);
  const auto y = static_cast<Signed>(b);
  const unsigned count = b % (8 * sizeof(Signed));
  const std::int64_t values[kIntegerResults] = {
      static_cast<Signed>(a + b),
      static_cast<Signed>(a - b),
      static_cast<Signed>(1U * a * b + a),
      static_cast<Signed>(a / (b | 1)),
      static_cast<Signed>(a % (b | 1)),
      x / (y | 2) / 7,
      x % (y & ~Signed{1} ? y & ~Signed{1} : 3),
      static_cast<Signed>(a / 641),
      x < y ? x : y,
      static_cast<Signed>(a > b ? a : b),
      x >> count,
      static_cast<Signed>(a >> count),
      static_cast<Signed>(a << count),
      static_cast<Signed>((a & b) ^ (~a | 5)),
      static_cast<std::int8_t>(a >> 3),
      static_cast<std::int64_t>(a >> 5 & 0x7F),
      std::int64_t{static_cast<std::int32_t>(x)} * static_cast<std::int32_t>(y),
      static_cast<std::int64_t>(static_cast<float>(x) / 4),
      static_cast<std::int64_t>(static_cast<double>(a) / 4),
      (x <= y && a > b) || x == 0 ? 1 : 0,
  };
  for (int index = 0; index < kIntegerResults; ++index) {
    results[index] = values[index];
  }
}

ACTUON_BOTH void float_expressions(float a, float b, float* results) {
  const float values[kFloatResults] = {
      a / b,
      sqrtf(fabsf(a)),
      expf(a),
      logf(fabsf(b)),
      erff(a),
      tanhf(a),
      sinf(a * 1e6F),
      cosf(b),
      powf(fabsf(a), b),
      log1pf(fabsf(a)),
      atan2f(a, b),
      fmodf(a, b),
      floorf(a),
      roundf(a),
      fmaf(a, b, a),
      fminf(a, b),
      copysignf(a, b),
      1 / (1 + expf(-a)),
      static_cast<float>(static_cast<int>(a * 100)),
      static_cast<float>(exp(static_cast<double>(a)) * sin(b * 1e12)),
  };
  for (int index = 0; index < kFloatResults; ++index) {
    results[index] = values[index];
  }
}

struct Program {
  int operations[16];
  float operands[16];
};

/// Each thread takes its own way through a switch, with a stack that it indexes at run time.
ACTUON_BOTH float interpret(const Program& program, int thread) {
  float stack[17] = {static_cast<float>(thread)};
  int top = 0;
  for (int step = 0; step < thread % 17; ++step) {
    const float operand = program.operands[(step * 3 + thread) % 16];
    switch (program.operations[(step + thread) % 16]) {
      case 0:
        stack[++top] = operand;
        break;
      case 1:
        stack[top] += stack[top / 2];
        break;
      case 2:
        stack[top] = fmaxf(stack[top], operand);
        break;
      case 3:
        stack[top] /= operand;
        break;
      case 4:
        top /= 2;
        break;
      default:
        stack[top] = -stack[top];
    }
  }
  return stack[top];
}

#include "platform/half.h"

#include <doctest/doctest.h>

#include <cmath>

namespace actuon {
namespace {

/// Counts the finite values that do not survive a round trip, or whose neighbourhood rounds
/// wrongly.
int count_mistakes(float (*widen)(std::uint16_t), std::uint16_t (*narrow)(float),
                   std::uint16_t infinity) {
  int mistakes = 0;
  for (std::uint16_t bits = 0; bits + 1 < infinity; ++bits) {
    const float value = widen(bits);
    const float middle = value + (widen(bits + 1) - value) / 2;
    const bool right = narrow(value) == bits && narrow(-value) == (bits | 0x8000) &&
                       narrow(std::nextafter(middle, 0.0f)) == bits &&
                       narrow(middle) == bits + bits % 2 &&
                       narrow(std::nextafter(middle, INFINITY)) == bits + 1;
    mistakes += right ? 0 : 1;
  }
  return mistakes;
}

TEST_CASE("float16 rounds to nearest even over its whole range") {
  CHECK(f16_to_float(0x3c00) == 1);
  CHECK(f16_to_float(0x0001) == 0x1p-24f);
  CHECK(f16_to_float(0xfbff) == -65504);
  CHECK(count_mistakes(f16_to_float, float_to_f16, 0x7c00) == 0);
  CHECK(float_to_f16(65519) == 0x7bff);
  CHECK(std::isinf(f16_to_float(float_to_f16(65520))));
  CHECK(std::isnan(f16_to_float(float_to_f16(NAN))));
}

TEST_CASE("bfloat16 rounds to nearest even over its whole range") {
  CHECK(bf16_to_float(0x3f80) == 1);
  CHECK(count_mistakes(bf16_to_float, float_to_bf16, 0x7f80) == 0);
  CHECK(std::isnan(bf16_to_float(float_to_bf16(std::bit_cast<float>(0x7f800001)))));
}

}  // namespace
}  // namespace actuon

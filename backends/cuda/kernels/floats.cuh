// Loading and storing floats of any type, four or eight at a time.
#pragma once

#include "backends/cuda/kernels/operands.cuh"

namespace actuon::cuda {

/// Of float16 or bfloat16.
ACTUON_DEVICE float widen(DType type, std::uint16_t bits) {
  float half;
  asm("cvt.f32.f16 %0, %1;" : "=f"(half) : "h"(bits));
  return type == DType::F16 ? half : __uint_as_float(uint32_t{bits} << 16);
}

/// Rounds two values to float16 or bfloat16, as they lie side by side in memory.
ACTUON_DEVICE uint32_t narrow_pair(DType type, float first, float second) {
  uint32_t pair;
  if (type == DType::F16) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  }
  return pair;
}

ACTUON_DEVICE float load_float(const Operand& operand, uint32_t offset) {
  return operand.type == DType::F32
             ? *element_at(operand, offset)
             : widen(operand.type, *element_at<std::uint16_t>(operand, offset));
}

ACTUON_DEVICE Quad load_floats(const Operand& operand, const Place& place) {
  if (operand.type == DType::F32) {
    return load(operand, place);
  }
  return each([&](std::uint16_t bits) { return widen(operand.type, bits); },
              load<std::uint16_t>(operand, place));
}

/// Floats as they lie in memory. Widening one waits for its load, so a kernel that has several
/// operands loads them all before it widens any. Four 16-bit floats fill the first two words.
using Words = QuadOf<uint32_t>;

ACTUON_DEVICE Words bits_of(const Quad& quad) {
  return each([](float value) { return __float_as_uint(value); }, quad);
}

ACTUON_DEVICE Words load_words(const Operand& operand, const Place& place) {
  if (operand.type == DType::F32) {
    return load<uint32_t>(operand, place);
  }
  if (operand.packed) {
    const auto bits = *reinterpret_cast<const std::uint64_t*>(
        element_at<std::uint16_t>(operand, offset_of(operand, place.row, place.column)));
    return {{static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32)}};
  }
  const auto halves = load<std::uint16_t>(operand, place);
  return {{halves[0] | uint32_t{halves[1]} << 16, halves[2] | uint32_t{halves[3]} << 16}};
}

ACTUON_DEVICE Quad widen(DType type, const Words& words) {
  if (type == DType::F32) {
    return each([](uint32_t word) { return __uint_as_float(word); }, words);
  }
  return {{widen(type, words[0]), widen(type, words[0] >> 16), widen(type, words[1]),
           widen(type, words[1] >> 16)}};
}

/// Asks the cache for the quad at `place`, unless the operand is absent.
ACTUON_DEVICE void prefetch(const Operand& operand, const Place& place) {
  if (operand.data != nullptr) {
    const std::size_t offset = offset_of(operand, place.row, place.column);
    const std::size_t bytes = offset * (operand.type == DType::F32 ? 4 : 2);
    asm volatile("prefetch.global.L1 [%0];" ::"l"(static_cast<std::byte*>(operand.data) + bytes));
  }
}

ACTUON_DEVICE void store_floats(const Operand& operand, const Place& place, const Quad& quad) {
  if (operand.type == DType::F32) {
    store(operand, place, quad);
    return;
  }
  const uint32_t low = narrow_pair(operand.type, quad[0], quad[1]);
  const uint32_t high = narrow_pair(operand.type, quad[2], quad[3]);
  store(operand, place,
        QuadOf<std::uint16_t>{
            {static_cast<std::uint16_t>(low), static_cast<std::uint16_t>(low >> 16),
             static_cast<std::uint16_t>(high), static_cast<std::uint16_t>(high >> 16)}});
}

/// Two neighbouring quads, which in a 16-bit type make one 16-byte access. Its place's column is a
/// multiple of eight.
struct Octet {
  Quad low;
  Quad high;
};

ACTUON_DEVICE Place next_quad(Place place) {
  place.column += kQuad;
  return place;
}

/// Elements past the end of the row are zeros.
ACTUON_DEVICE Octet load_octet(const Operand& operand, const Place& place) {
  if (operand.packed_octets) {
    const auto pairs = *reinterpret_cast<const QuadOf<uint32_t>*>(
        element_at<std::uint16_t>(operand, offset_of(operand, place.row, place.column)));
    const auto at = [&](int index) {
      return widen(operand.type, pairs[index / 2] >> index % 2 * 16);
    };
    return {{{at(0), at(1), at(2), at(3)}}, {{at(4), at(5), at(6), at(7)}}};
  }
  return {load_floats(operand, place),
          place.has(kQuad) ? load_floats(operand, next_quad(place)) : quad_of(0)};
}

ACTUON_DEVICE void store_octet(const Operand& operand, const Place& place, const Octet& octet) {
  if (operand.packed_octets) {
    const auto& [low, high] = octet;
    const DType type = operand.type;
    *reinterpret_cast<QuadOf<uint32_t>*>(
        element_at<std::uint16_t>(operand, offset_of(operand, place.row, place.column))) = {
        {narrow_pair(type, low[0], low[1]), narrow_pair(type, low[2], low[3]),
         narrow_pair(type, high[0], high[1]), narrow_pair(type, high[2], high[3])}};
    return;
  }
  store_floats(operand, place, octet.low);
  if (place.has(kQuad)) {
    store_floats(operand, next_quad(place), octet.high);
  }
}

}  // namespace actuon::cuda

// One element of a buffer of any type, as float32.
#pragma once

#include <cstdint>

#include "core/program/tensor.h"
#include "platform/half.h"

namespace actuon::reference {

inline float load_element(DType type, const void* buffer, std::int64_t place) {
  switch (type) {
    case DType::F32:
      break;
    case DType::F16:
      return f16_to_float(static_cast<const std::uint16_t*>(buffer)[place]);
    case DType::BF16:
      return bf16_to_float(static_cast<const std::uint16_t*>(buffer)[place]);
    case DType::U8:
      return static_cast<const std::uint8_t*>(buffer)[place];
    case DType::I32:
      return static_cast<float>(static_cast<const std::int32_t*>(buffer)[place]);
  }
  return static_cast<const float*>(buffer)[place];
}

/// `type` is one of the three float types.
inline void store_element(DType type, void* buffer, std::int64_t place, float value) {
  if (type == DType::F32) {
    static_cast<float*>(buffer)[place] = value;
  } else {
    static_cast<std::uint16_t*>(buffer)[place] =
        type == DType::F16 ? float_to_f16(value) : float_to_bf16(value);
  }
}

}  // namespace actuon::reference

#pragma once

#include <cstdint>
#include <span>

#include "core/memory/arena.h"
#include "core/program/operators.h"

namespace actuon {

constexpr std::size_t kMaxBuffers = 1 << 20;
constexpr std::size_t kMaxMethods = 64;
constexpr std::size_t kMaxSteps = 1 << 20;  ///< Over all methods.

struct Step {
  Operator op;
  std::span<const View> inputs;  ///< One for each of the operator's slots.
  View output;
};

using MethodId = std::uint32_t;

/// Steps that run as if in order.
struct Method {
  const char* name = "";
  std::span<const Step> steps;
};

/// Buffers and methods that have passed the verifier. It refers to them and owns nothing.
///
/// A backend may rely on this: every step fits its operator's schema; every view lies within its
/// buffer; an output reaches no element twice, is in an activation, output or state buffer, and
/// shares no buffer with its step's inputs; an activation belongs to one method, which writes to
/// it before reading it. Several steps may each write a part of one buffer.
class Program {
 public:
  /// The only way to get a Program. `scratch` needs `scratch_bytes(buffers.size())`.
  static Result<Program> verify(std::span<const Buffer> buffers, std::span<const Method> methods,
                                Arena scratch);
  static std::size_t scratch_bytes(std::size_t buffer_count);

  std::span<const Buffer> buffers() const { return buffers_; }
  std::span<const Method> methods() const { return methods_; }
  /// Over all methods.
  std::size_t step_count() const;

 private:
  Program(std::span<const Buffer> buffers, std::span<const Method> methods)
      : buffers_(buffers), methods_(methods) {}

  std::span<const Buffer> buffers_;
  std::span<const Method> methods_;
};

}  // namespace actuon

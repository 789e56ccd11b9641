// Each operator's argument types, shape rule and cost. The builder and the verifier share them.
#pragma once

#include <cstdint>
#include <span>

#include "core/program/operators.h"
#include "platform/status.h"

namespace actuon {

struct TensorType {
  DType type = DType::F32;
  Dims shape;
  bool operator==(const TensorType&) const = default;
};

/// "matmul".
const char* name_of(const Operator& op);

/// Checks the attributes and each input's presence, type and shape, and gives the output's type.
/// `inputs` has one view for each slot, absent ones included. Their buffers, offsets and strides
/// are not looked at.
Result<TensorType> infer_output(const Operator& op, std::span<const View> inputs);

/// Checks that every size is at least 1 and that there are at most `kMaxElements` elements.
Status check_shape(const Dims& shape);

/// The operations of the direct method, a multiply-add counting as two. Needs a valid step.
std::uint64_t count_flops(const Operator& op, std::span<const View> inputs, const View& output);

/// The bytes of the distinct elements of a view.
std::uint64_t count_bytes(const View& view);

}  // namespace actuon

#include "tests/tools/compiler/decoder.h"

namespace actuon::compiler {

Value Decoder::rms_norm(const Value& value, float epsilon) {
  const Value squares = multiply(value, value);
  const Value mean = must(next("mean").reduce(ReduceKind::Mean, squares, -1));
  const Value root = unary(Opcode::Sqrt, add(mean, scalar(epsilon)));
  return multiply(value, binary(Opcode::Divide, scalar(1), root));
}

Value Decoder::rotate_half(const Value& heads, const Value& cosines, const Value& sines) {
  const std::int64_t half = heads.shape[heads.shape.rank - 1] / 2;
  const Value negated = unary(Opcode::Negate, slice(heads, -1, half, 2 * half));
  const Value turned = concatenate({negated, slice(heads, -1, 0, half)}, -1);
  const Value kept = multiply(heads, cosines);
  return add(kept, multiply(turned, sines));
}

Value Decoder::rotate_by_slices(const Value& heads, const Value& cosines, const Value& sines) {
  const std::int64_t half = heads.shape[heads.shape.rank - 1] / 2;
  const Value first = slice(heads, -1, 0, half);
  const Value second = slice(heads, -1, half, 2 * half);
  const Value first_kept = multiply(first, cosines);
  const Value low = binary(Opcode::Subtract, first_kept, multiply(second, sines));
  const Value assigned = concatenate({low, weight(low.shape)}, -1);
  const Value second_kept = multiply(second, cosines);
  const Value high = add(second_kept, multiply(first, sines));
  return concatenate({slice(assigned, -1, 0, half), high}, -1);
}

Value Decoder::repeat_heads(const Value& heads, std::int64_t repeats) {
  const Dims& shape = heads.shape;
  const Value apart = reshape(heads, {shape[0], shape[1], 1, shape[2], shape[3]});
  const Value runs =
      must(next("expand").expand(apart, {shape[0], shape[1], repeats, shape[2], shape[3]}));
  return reshape(runs, {shape[0], shape[1] * repeats, shape[2], shape[3]});
}

Value Decoder::attend(const Value& query, const Value& key, const Value& value,
                      const Value& visible, float fill) {
  const Value products = matmul(query, permute(key, {0, 1, 3, 2}));
  const Value scores = multiply(products, scalar(0.25F));
  const Value huge = scalar(fill);
  return matmul(softmax(must(next("where").select(visible, scores, huge))), value);
}

Value Decoder::gated(const Value& value, const Value& gate, const Value& up) {
  const Value activated = unary(Opcode::Silu, linear(value, gate));
  return multiply(activated, linear(value, up));
}

Value Decoder::split_heads(const Value& rows, std::int64_t depth) {
  return permute(reshape(rows, {1, rows.shape[0], rows.shape[1] / depth, depth}), {0, 2, 1, 3});
}

}  // namespace actuon::compiler

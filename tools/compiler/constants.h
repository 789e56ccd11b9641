// Reading and making the constants of a graph.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tools/compiler/graph.h"

namespace actuon::compiler {

/// Copies each element of `from`, a view of `source`, to its place in `to`, a view of `target`.
/// Strides may be negative here.
void copy_elements(const std::byte* source, const View& from, std::byte* target, const View& to);

/// The elements of a view of a constant, row-major. None is copied until it is read.
SharedData data_of(const Graph& graph, const View& operand);

/// The elements of a view of a float32 constant, row-major. It is a copy, so not for weights.
std::vector<float> floats_of(const Graph& graph, const View& operand);

/// The value of a float32 operand that repeats one element of a constant.
std::optional<float> scalar_of(const Graph& graph, const View& operand);

View add_floats(Graph& graph, const Dims& shape, std::span<const float> values);

/// A new constant that holds the elements of a view of a constant, row-major. Like the next, it
/// copies nothing that is large.
View add_dense_constant(Graph& graph, const View& operand);

/// A new constant that holds views of constants side by side along `axis`.
View add_concatenated_constant(Graph& graph, std::span<const View> parts, int axis);

}  // namespace actuon::compiler

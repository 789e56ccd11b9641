// The passes. Each keeps what the graph computes, up to rounding, and is correct on any
// graph that is still float32; compiler.cpp has the order in which they find the most. Provenance
// names each by its function.
#pragma once

#include "tools/compiler/graph.h"

namespace actuon::compiler {

/// Removes what the output does not depend on.
Status remove_dead(Graph& graph);

/// Lets operands read through copies, and joins neighbouring parts of a concatenation. A copy stays
/// only where strides cannot express a reshape.
Status simplify_views(Graph& graph);

/// Computes now whatever depends on no input.
Status fold_constants(Graph& graph);

/// Keeps one of each set of equal constants or equal computations.
Status remove_repeated(Graph& graph);

/// Folds the share that the constant ends of a concatenation have in a function of each element, or
/// in a product of one row. What remains may then be the same in every iteration of a loop.
Status split_constant_parts(Graph& graph);

/// Turns matmul, scale, mask, softmax and matmul into one attention step.
Status recognise_attention(Graph& graph);

/// Turns a convolution over single pixels, or a batched matmul with one right side, into one matrix
/// product.
Status flatten_to_matmul(Graph& graph);

/// Moves a constant scale or shift of each channel into the weights and bias before it. A scale
/// that must stay float32 stays out of weights that will be rounded.
Status fold_scale_and_shift(Graph& graph);

/// Moves a bias, activation, gate or residual into the epilogue of the step before it.
Status fuse_epilogues(Graph& graph);

/// Turns a chain of pointwise steps into one expression, with its scalars as instructions.
Status fuse_pointwise(Graph& graph);

/// Makes a pointwise step keep the axis order of what it reads, and stores each constant in the
/// order in which it is read.
Status choose_layouts(Graph& graph);

/// Runs independent steps of one shape and one weight as a batch.
Status batch_shared_weights(Graph& graph);

/// Runs matmuls of one input as one, with their weights side by side.
Status merge_shared_inputs(Graph& graph);

/// Runs like matmuls or layer norms of neighbouring columns as one grouped convolution or group
/// norm. After `merge_shared_inputs`, that takes an ensemble of networks through a layer at a time.
Status group_ensembles(Graph& graph);

/// In a graph of int8 weights, stores as bytes and scales each constant matrix of a matmul or
/// gather whose rows those can express. No pass that reads a weight's values may follow.
Status store_as_bytes(Graph& graph);

/// Gives the factors of every product the graph's product type, and has their producers store that
/// type. It refuses a constant that overflows float16. Only `place_results` may follow.
Status assign_types(Graph& graph);

/// Has steps write straight to where a concatenation, a copy or the output would move their
/// results. It runs last.
Status place_results(Graph& graph);

}  // namespace actuon::compiler

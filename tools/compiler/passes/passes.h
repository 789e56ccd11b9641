// The passes. Each keeps what the graph computes, up to rounding, and is correct on any
// graph that is still float32; pipeline.cpp has the order in which they find the most. Provenance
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
/// in a product by a weight. What remains may then be the same in every iteration of a loop.
Status split_constant_parts(Graph& graph);

/// Gives two linear layers in a row one weight, where that is smaller than theirs. It
/// leaves int8 weights, whose product bytes could not express.
Status merge_chained_layers(Graph& graph);

/// Turns square, mean, root and quotient into one RMS norm.
Status recognise_rms_norm(Graph& graph);

/// Turns matmul, scale, mask, softmax and matmul into one attention step. The mask may be added, or
/// choose between a score and a huge negative number.
Status recognise_attention(Graph& graph);

/// Has attention read each head of its keys and values once, where they were repeated for it.
Status group_heads(Graph& graph);

/// Turns a rotary embedding into one pointwise step, over tables that layers can share.
Status recognise_rotation(Graph& graph);

/// Turns a matmul of depth 1 into a pointwise product, whose factors are never rounded: positions
/// by frequencies.
Status multiply_outer_products(Graph& graph);

/// Stops computing the tokens that constant masks hide from every query that matters, and drops a
/// mask that then hides nothing.
Status remove_hidden_tokens(Graph& graph);

/// Turns a convolution over single pixels, or a batched matmul with one right side, into one matrix
/// product.
Status flatten_to_matmul(Graph& graph);

/// Moves a constant scale or shift of each channel into the weights and bias before it. A scale
/// that must stay float32 stays out of weights that will be rounded.
Status fold_scale_and_shift(Graph& graph);

/// Moves a bias, activation, gate or residual into the epilogue of the step before it, and a scale
/// into a norm.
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

/// Rotates neighbouring heads in one step: queries and keys, once their projections are merged.
Status merge_rotations(Graph& graph);

/// Runs like matmuls or layer norms of neighbouring columns as one grouped convolution or group
/// norm. After `merge_shared_inputs`, that takes an ensemble of networks through a layer at a time.
Status group_ensembles(Graph& graph);

/// Runs a matmul of few rows and the one that gives its gate as one, with their columns in pairs.
/// Only the passes below may follow.
Status pair_gates(Graph& graph);

/// In a graph of int8 weights, stores as bytes and scales each constant matrix of a matmul or
/// gather whose rows those can express. No pass that reads a weight's values may follow.
Status store_as_bytes(Graph& graph);

/// Gives the factors of every product the graph's product type, and has their producers store that
/// type. It refuses a constant that overflows float16. Only the passes below may follow.
Status assign_types(Graph& graph);

/// Gives the concatenations that share their first part one buffer, into which that part is written
/// once and the others in turn: the keys and values of a prefix, and those of each iteration.
Status share_prefixes(Graph& graph);

/// Has steps write straight to where a concatenation, a copy or the output would move their
/// results. It runs last.
Status place_results(Graph& graph);

}  // namespace actuon::compiler

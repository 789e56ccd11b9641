"""Rewrites an exported program so that no operator changes a tensor in place."""

import warnings

import torch
from torch import fx
from torch.export import ExportedProgram

from actuon.export.markers import DRAW

aten = torch.ops.aten

_WITHOUT_MUTATION = {
    aten.add_.Tensor: aten.add.Tensor,
    aten.mul_.Tensor: aten.mul.Tensor,
    aten.relu_.default: aten.relu.default,
    aten.index_put_.default: aten.index_put.default,
}

# Like a pointwise operator, each of these always gives a new tensor.
_MAKERS = {
    aten.batch_norm.default,
    aten.group_norm.default,
    aten.conv2d.default,
    aten.linear.default,
    aten.matmul.default,
    aten.full.default,
    aten.new_zeros.default,
    aten.empty_like.default,
    aten.slice_scatter.default,
}


def remove_mutation(program: ExportedProgram) -> ExportedProgram:
    """Also removes dropout that is switched off. A changed input or buffer becomes an output."""
    _bypass_filling(program.graph)
    _replace_slice_assignments(program.graph)
    mutations = [node for node in program.graph.nodes if _may_mutate(node)]
    # PyTorch's general method traces everything a second time, so the common case is done here.
    if all(node.target in _WITHOUT_MUTATION and _is_unobserved(node) for node in mutations):
        for node in mutations:
            node.target = _WITHOUT_MUTATION[node.target]
        for node in program.graph.find_nodes(op="call_function", target=aten.dropout.default):
            if not node.args[2]:
                node.replace_all_uses_with(node.all_input_nodes[0])
        return program

    with warnings.catch_warnings():
        # PyTorch 2.11 warns of its own use of a deprecated class.
        warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)
        # An empty table leaves `linear` and `layer_norm` whole.
        functional: ExportedProgram = program.run_decompositions({})
    return functional


def _bypass_filling(graph: fx.Graph) -> None:
    """`torch.empty(shape).normal_()` is traced as a copy of the draw into the empty tensor."""
    for node in graph.find_nodes(op="call_function", target=aten.copy_.default):
        filled, source = node.all_input_nodes[0], node.all_input_nodes[-1]
        is_new = filled.target is aten.empty.memory_format and len(filled.users) == 1
        if is_new and source.target is DRAW and len(source.users) == 1:
            before, after = source.meta["val"], node.meta["val"]
            if (before.shape, before.dtype) == (after.shape, after.dtype):
                node.target, node.args = aten.clone.default, (source,)


def _replace_slice_assignments(graph: fx.Graph) -> None:
    """`whole[start:stop] = part` makes a new tensor, if nothing has read the old one."""
    for node in list(graph.find_nodes(op="call_function", target=aten.copy_.default)):
        place, part = node.all_input_nodes[0], node.all_input_nodes[-1]
        if place.target is not aten.slice.Tensor or len(place.users) > 1 or node.users:
            continue
        whole, before, after = place.all_input_nodes[0], part.meta["val"], place.meta["val"]
        readers = [user for user in whole.users if user is not place]
        if (
            whole.target in _MAKERS
            and (before.shape, before.dtype) == (after.shape, after.dtype)
            and all(reader > node for reader in readers)
        ):
            for reader in readers:
                reader.replace_input_with(whole, node)
            node.target, node.args = aten.slice_scatter.default, (whole, part, *place.args[1:])
            node.meta["val"] = whole.meta["val"]
            graph.erase_node(place)


def _may_mutate(node: fx.Node) -> bool:
    if isinstance(node.target, torch._ops.OpOverload):
        # Every `torch.tensor` literal ends in `detach_`, which changes no value.
        return node.target._schema.is_mutable and node.target is not aten.detach_.default
    return isinstance(node.target, torch._ops.HigherOrderOperator)


def _is_unobserved(mutation: fx.Node) -> bool:
    """Whether the changed tensor is a new result, and so no view, that nothing else reads."""
    changed = mutation.all_input_nodes[0]
    pointwise = torch.Tag.pointwise in getattr(changed.target, "tags", ())
    return len(changed.users) == 1 and (pointwise or changed.target in _MAKERS)

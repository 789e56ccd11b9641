"""Calls an operator's entry for a node, and gives the result PyTorch's type."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import fx

from actuon._compiler import Builder, Error, Value
from actuon.export.operators import OF_BYTES, OF_COMPLEX_NUMBERS, OPERATORS, TRUTH_KEEPERS
from actuon.export.operators.entry import aten
from actuon.export.operators.logic import truth_of
from actuon.export.operators.many_axes import MOST_AXES, stored_shape
from actuon.export.operators.views import REARRANGEMENTS

# A bundle has one type of integer, and its truth values are floats.
_STORED_AS = {
    torch.float32: "float32",
    torch.bool: "float32",
    torch.int32: "int32",
    torch.int64: "int32",
    torch.uint8: "uint8",
}


def build_call(
    builder: Builder,
    node: fx.Node,
    known: Mapping[fx.Node, Any],
    value_of: Callable[[fx.Node], Any],
) -> Value | list[Value]:
    """`known` has PyTorch's tensor for each node that depends on no input."""
    traced = node.meta["val"]
    examples = traced if isinstance(traced, (list, tuple)) else [traced]
    _check_supported(node, examples[0])

    def argument_of(name: str, operand: fx.Node) -> Any:
        as_tensor = operand in known and (name in ("index", "indices") or is_empty(operand))
        return known[operand] if as_tensor else value_of(operand)

    arguments = [
        fx.node.map_arg(argument, partial(argument_of, name))
        for name, argument in schema_arguments(node).items()
    ]
    entry = OPERATORS[node.target]
    if examples[0].dtype is torch.uint8:
        entry = OF_BYTES.get(node.target, entry)
    if any(each.is_complex() for each in _tensors_of(node, examples[0])):
        entry = OF_COMPLEX_NUMBERS[node.target]
    result = entry(builder, tuple(examples[0].shape), *arguments)
    if isinstance(result, list):
        return [_as_traced(builder, node, *pair) for pair in zip(result, examples, strict=False)]
    return _as_traced(builder, node, result, traced)


def is_empty(node: fx.Node) -> bool:
    example = node.meta.get("val")
    return isinstance(example, torch.Tensor) and _has_fixed_shape(example) and example.numel() == 0


def _has_fixed_shape(example: torch.Tensor) -> bool:
    return all(isinstance(size, int) for size in example.shape)


def _tensors_of(node: fx.Node, result: torch.Tensor) -> list[torch.Tensor]:
    examples = [result, *(operand.meta.get("val") for operand in node.all_input_nodes)]
    return [each for each in examples if isinstance(each, torch.Tensor)]


def _check_supported(node: fx.Node, example: torch.Tensor) -> None:
    if not _has_fixed_shape(example):
        raise Error("expected a result of a fixed shape, got one whose shape depends on the data")
    tensors = _tensors_of(node, example)
    are_complex = [each.is_complex() for each in tensors]
    is_mixed = node.target is aten.mul.Tensor and not all(are_complex)
    if any(are_complex) and (node.target not in OF_COMPLEX_NUMBERS or is_mixed):
        raise Error("expected complex tensors only to be multiplied by one another")
    axes = max(each.ndim for each in tensors)
    if axes > MOST_AXES and node.target not in REARRANGEMENTS:
        raise Error(f"expected at most {MOST_AXES} axes, but to reshape or permute; got {axes}")
    if node.target is aten.linalg_cholesky.default:
        producer = node.all_input_nodes[0].target
        if producer is not aten.diag_embed.default:
            raise Error(f"expected a matrix from diag_embed, got one from {producer}")


def schema_arguments(node: fx.Node) -> dict[str, Any]:
    assert isinstance(node.target, torch._ops.OpOverload)
    defaults = {each.name: each.default_value for each in node.target._schema.arguments}
    return defaults | dict(zip(defaults, node.args, strict=False)) | dict(node.kwargs)


def _as_traced(builder: Builder, node: fx.Node, value: Value, example: torch.Tensor) -> Value:
    if example.dtype is torch.complex64:
        return value
    stored = _STORED_AS.get(example.dtype)
    if example.dtype is torch.bool and node.target not in TRUTH_KEEPERS:
        value = truth_of(builder, value)
    elif stored == "float32":
        value = builder.to_float(value)
    elif stored == "int32":
        value = builder.to_integer(value)
    elif stored == "uint8" and node.target in OF_BYTES:
        # Only a camera's bytes are stored as such.
        stored = value.dtype
    if value.dtype != stored or value.shape != stored_shape(tuple(example.shape)):
        raise Error(
            f"PyTorch gives {str(example.dtype).removeprefix('torch.')} {list(example.shape)}, "
            f"and a bundle can only give {value.dtype} {list(value.shape)}"
        )
    return value

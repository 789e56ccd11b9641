"""Makes each call of a trace a source of the builder, whether or not it comes to be built."""

from typing import Literal

import torch
from torch import fx

from actuon._compiler import Builder
from actuon.export.markers import ENTER, LEAVE
from actuon.export.sources import source_of
from actuon.export.trace import Trace


def traced_calls(trace: Trace) -> list[fx.Node]:
    """With those on which no result depends."""
    return [node for node in trace.result.graph.nodes if node.op == "call_function"]


def add_input_source(builder: Builder, node: fx.Node, name: str, kind: str = "input") -> int:
    return builder.set_source(name, kind, result=_result_of(node))


def add_call_sources(builder: Builder, trace: Trace, numbers: dict[fx.Node, int]) -> None:
    """Adds each call's number to `numbers`, which has the inputs'. A loop's body comes once."""
    needed, varying = set(trace.calls), trace.varying()
    for node in traced_calls(trace):
        fate: Literal["step", "folded", "dead"] = "step"
        removed_by = ""
        if node not in needed:
            fate, removed_by = "dead", "trace"
        elif node not in varying:
            fate, removed_by = "folded", "evaluate"
        elif node.target in (ENTER, LEAVE):
            fate, removed_by = "folded", "unroll"
        source = source_of(node)
        numbers[node] = builder.set_source(
            node.name,
            _operator_of(node),
            source.module,
            source.file,
            source.line,
            fate=fate,
            removed_by=removed_by,
            operands=[numbers[each] for each in node.all_input_nodes if each in numbers],
            result=_result_of(node),
        )


def _operator_of(node: fx.Node) -> str:
    if isinstance(node.target, torch._ops.OpOverload):
        return str(node.target)
    return getattr(node.target, "__name__", str(node.target))


def _result_of(node: fx.Node) -> str:
    example = node.meta.get("val")
    if not isinstance(example, torch.Tensor):
        return ""
    return f"{str(example.dtype).removeprefix('torch.')} {list(example.shape)}"

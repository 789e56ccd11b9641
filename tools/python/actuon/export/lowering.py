"""Hands a trace to the builder. Whatever depends on no input is evaluated here instead."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import fx

from actuon import Error, _compiler
from actuon._compiler import Builder, Compiled, Value
from actuon.export.decoding_lowering import DecodingLowering
from actuon.export.excerpts import excerpts_of
from actuon.export.loops import Call, Drawn, Instruction, Pick
from actuon.export.operators import OPERATORS, SHAPE_READERS
from actuon.export.operators.calls import build_call, is_empty
from actuon.export.packed import constant_of, moved
from actuon.export.pixel_formats import StoredFormat
from actuon.export.provenance import add_call_sources, add_input_source, traced_calls
from actuon.export.sources import source_of
from actuon.export.trace import Trace, run_node

_UNINITIALISED = {torch.ops.aten.empty.memory_format, torch.ops.aten.empty_like.default}


def compile_trace(
    trace: Trace,
    input_names: Sequence[str],
    dtype: str = "fp32",
    history: int = 1,
    weights: str = "float",
    formats: Mapping[str, StoredFormat] | None = None,
    element_names: Mapping[str, Sequence[str]] | None = None,
    tapped: bool = False,
) -> Compiled:
    """Compiles a trace whose result is the chunk, and whose uint8 inputs are by default RGB frames.

    With a history, the ticks are the first axis of each input. The result refers to the trace's
    weights. If it is `tapped`, each call's tap has the number of its place among the instructions.
    """
    lowering = _Lowering(trace)
    try:
        features = trace.inputs[: len(trace.inputs) - trace.side.tensor_count()]
        for node, name in zip(features, input_names, strict=True):
            pixel_format, names = (formats or {}).get(name, "rgb8"), (element_names or {}).get(name)
            lowering.add_input(node, name, history, pixel_format, names or ())
        lowering.add_episode(trace)
        add_call_sources(lowering.builder, trace, lowering.sources)
        for position, (instruction, spent) in enumerate(trace.lifetimes()):
            lowering.follow(instruction)
            value = lowering.built.get(instruction.node)
            is_tapped = tapped and isinstance(instruction, Call)
            if (
                is_tapped
                and isinstance(value, Value)
                and not instruction.node.meta["val"].is_complex()
            ):
                lowering.builder.tap(position, value)
            for node in spent:
                lowering.known.pop(node, None)
        for name, _, after in trace.carried:
            lowering.builder.carry(name, lowering.value_of(after))
        compiled = lowering.builder.compile(lowering.value_of(trace.result), dtype, weights)
    except _compiler.Error as error:
        raise Error(f"cannot compile the policy: {error}") from error
    for excerpt in excerpts_of(traced_calls(trace)):
        compiled.add_excerpt(*excerpt)
    return compiled


class _Lowering:
    """Each node is in `known`, as PyTorch's tensor, or else in `built`, as the builder's value."""

    def __init__(self, trace: Trace) -> None:
        self.builder = Builder()
        self.known: dict[fx.Node, Any] = dict(trace.weights)
        self.built: dict[fx.Node, Any] = {}
        self.sources: dict[fx.Node, int] = {}
        self._draws: list[Value] = []
        self._decoding = DecodingLowering(self.builder)

    def add_input(
        self,
        node: fx.Node,
        name: str,
        history: int,
        pixel_format: StoredFormat,
        names: Sequence[str],
    ) -> None:
        example = node.meta["val"]
        shape = tuple(example.shape[1:] if history > 1 else example.shape)
        self.sources[node] = add_input_source(self.builder, node, name)
        if example.dtype is torch.uint8:
            self.built[node] = self.builder.input(name, "image", shape, pixel_format, history)
        else:
            self.built[node] = self.builder.input(name, "vector", shape, "none", history, names)

    def add_episode(self, trace: Trace) -> None:
        for name, before, _ in trace.carried:
            self.sources[before] = add_input_source(self.builder, before, name, "carried")
            shape = tuple(before.meta["val"].shape)
            self.built[before] = self.builder.carried(name, shape, trace.carries_on_backend)
        self.built |= trace.side.build(self.builder, trace.inputs, self.sources)
        if trace.draws:
            self.builder.set_source("draws", "random")
            self._draws = self.builder.draws(trace.draws)

    def follow(self, instruction: Instruction) -> None:
        # A loop comes to a node again, which may be known in one iteration and built in the next.
        node = instruction.node
        self.known.pop(node, None)
        self.built.pop(node, None)
        if isinstance(instruction, Drawn):
            self.built[node] = self._alias(node, self._draws[instruction.number])
        elif isinstance(instruction, Pick):
            self._pick(node, instruction.operands[0], instruction.row)
        else:
            self.add_call(node)

    def add_call(self, node: fx.Node) -> None:
        if node.target in self._decoding.entries:
            self.builder.resume_source(self.sources[node])
            self.built[node] = self._decoding.build(node, self.value_of)
        elif self._is_constant(node):
            arguments = fx.node.map_arg((node.args, node.kwargs), self._tensor_of)
            packed = moved(node.target, *arguments)
            self.known[node] = run_node(node, *arguments) if packed is None else packed
            if node.target in _UNINITIALISED:
                self.known[node].zero_()
        elif node.target is operator.getitem:
            self.built[node] = self._alias(node, self.built[node.all_input_nodes[0]][node.args[1]])
        else:
            self.built[node] = self._build(node)

    def value_of(self, node: fx.Node) -> Any:
        if node not in self.built:
            known = self.known[node]
            parts = torch.view_as_real(known.resolve_conj()) if known.is_complex() else known
            self.built[node] = constant_of(self.builder, parts)
        return self.built[node]

    def _pick(self, node: fx.Node, whole: fx.Node, row: int | None) -> None:
        if whole in self.known:
            self.known[node] = self.known[whole] if row is None else self.known[whole][row]
        elif row is None:
            self.built[node] = self.built[whole]
        else:
            self.builder.resume_source(self.sources[node])
            value = self.builder.slice(self.built[whole], 0, row, row + 1)
            self.built[node] = self.builder.reshape(value, value.shape[1:])

    def _alias(self, node: fx.Node, value: Value) -> Value:
        """A copy, which the compiler removes. The step that then has the value lists the node."""
        self.builder.resume_source(self.sources[node])
        return self.builder.reshape(value, value.shape)

    def _is_constant(self, node: fx.Node) -> bool:
        if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
            return False
        if node.target in SHAPE_READERS or is_empty(node):
            return True
        return all(operand in self.known for operand in node.all_input_nodes)

    def _tensor_of(self, node: fx.Node) -> Any:
        if node in self.known:
            return self.known[node]
        return torch.zeros(node.meta["val"].shape, dtype=node.meta["val"].dtype)

    def _build(self, node: fx.Node) -> Value | list[Value]:
        source = source_of(node)
        if node.target not in OPERATORS:
            raise Error(f"the operator {node.target} is not supported; it is used by {source}")
        self.builder.resume_source(self.sources[node])
        try:
            return build_call(self.builder, node, self.known, self.value_of)
        except _compiler.Error as error:
            raise Error(f"{node.target}, used by {source}, is not supported: {error}") from error

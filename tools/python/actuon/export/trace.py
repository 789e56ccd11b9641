"""Captures a module as a graph of ATen operators that mutate nothing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx, nn
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.overrides import TorchFunctionMode

from actuon import Error
from actuon.export.draws import Draw, Replacing
from actuon.export.errors import explained
from actuon.export.loops import Drawn, Instruction, Pick, unroll
from actuon.export.markers import marking
from actuon.export.mutation import remove_mutation
from actuon.export.operators import PRODUCTS
from actuon.export.products import SpellingOutProducts
from actuon.export.scalar_indices import KeepingScalarIndices
from actuon.export.side_inputs import SideInputs
from actuon.export.sources import above_the_tracer, recording_sources

Amend = Callable[[fx.Node, dict[fx.Node, Any]], None]
"""Is given each call's node and the values so far, among which it may replace the node's."""


class Carried(NamedTuple):
    """A tensor that one chunk leaves for the next."""

    name: str
    before: fx.Node
    after: fx.Node


@dataclass(frozen=True)
class Trace:
    inputs: list[fx.Node]
    weights: dict[fx.Node, Tensor]
    calls: list[fx.Node]
    """In the order of tracing, and only those on which a result depends."""
    instructions: list[Instruction]
    """The calls as they run, with each iteration of each loop."""
    result: fx.Node
    carried: list[Carried]
    draws: list[Draw]
    side: SideInputs = field(default_factory=SideInputs)
    """What the last of the inputs are."""

    def evaluate_in_float64(
        self,
        inputs: Sequence[Tensor],
        noise: Sequence[Tensor] = (),
        carried: dict[str, Tensor] | None = None,
        amend: Amend | None = None,
    ) -> Tensor:
        """The yardstick for rounding: LeRobot's own modules do not all run in float64.

        `carried` is empty at the start of an episode, and is updated.
        """

        def run(node: fx.Node, values: dict[fx.Node, Any]) -> Any:
            # In place, so that a loop widens each weight once.
            values.update({operand: _widen(values[operand]) for operand in node.all_input_nodes})
            return run_node(node, *fx.node.map_aggregate(_arguments(node, values), _widen))

        return self._evaluate(inputs, noise, carried, amend, run)

    def evaluate_rounded(
        self,
        inputs: Sequence[Tensor],
        dtype: torch.dtype,
        noise: Sequence[Tensor] = (),
        carried: dict[str, Tensor] | None = None,
        amend: Amend | None = None,
    ) -> Tensor:
        """The yardstick for 16 bits: float32, but with each product's factors rounded."""
        rounded_weights: dict[object, Tensor] = {}

        def factor(operand: object, value: Tensor) -> Tensor:
            if operand not in self.weights:
                return _round(value, dtype)
            if operand not in rounded_weights:
                rounded_weights[operand] = _round(value, dtype)
            return rounded_weights[operand]

        def run(node: fx.Node, values: dict[fx.Node, Any]) -> Any:
            args, kwargs = _arguments(node, values)
            if node.target in PRODUCTS:
                args = [*map(factor, node.args[:2], args[:2]), *args[2:]]
            return run_node(node, args, kwargs)

        return self._evaluate(inputs, noise, carried, amend, run)

    def _evaluate(
        self,
        inputs: Sequence[Tensor],
        noise: Sequence[Tensor],
        carried: dict[str, Tensor] | None,
        amend: Amend | None,
        run: Callable[[fx.Node, dict[fx.Node, Any]], Any],
    ) -> Tensor:
        carried = {} if carried is None else carried
        values = self.weights | dict(zip(self.inputs, inputs, strict=True))
        for name, before, _ in self.carried:
            values[before] = carried.get(name, torch.zeros(before.meta["val"].shape))
        results = {self.result, *(tensor.after for tensor in self.carried)}
        last_read = {
            operand: position
            for position, instruction in enumerate(self.instructions)
            for operand in instruction.operands
            if operand not in results
        }
        for position, instruction in enumerate(self.instructions):
            if isinstance(instruction, Drawn):
                values[instruction.node] = noise[instruction.number]
            elif isinstance(instruction, Pick):
                whole, row = values[instruction.operands[0]], instruction.row
                values[instruction.node] = whole if row is None else whole[row]
            else:
                values[instruction.node] = run(instruction.node, values)
                if amend is not None:
                    amend(instruction.node, values)
            for operand in instruction.operands:
                if last_read.get(operand) == position:
                    del values[operand]
        carried.update({name: values[after] for name, _, after in self.carried})
        return values[self.result]


def capture(
    module: nn.Module, inputs: Sequence[Tensor], carried: Mapping[str, Sequence[int]] | None = None
) -> Trace:
    """Traces a module that returns one tensor. Every shape is fixed to that of `inputs`.

    With the shapes of `carried` tensors, it takes those after the inputs, and returns their next
    values after its result.
    """
    carried = carried or {}
    examples = (*inputs, *(torch.zeros(tuple(shape)) for shape in carried.values()))
    with explained("torch.export cannot trace the policy"):
        # The recorder of sources goes last, to see each random call before it is replaced.
        with (
            torch.no_grad(),
            marking() as marks,
            above_the_tracer(module, _SkippingIdleGradSwitches()),
            above_the_tracer(module, KeepingScalarIndices()),
            above_the_tracer(module, SpellingOutProducts()),
            above_the_tracer(module, Replacing(marks.draw)),
            recording_sources(module),
        ):
            program = torch.export.export(module, examples, strict=False)
        program = remove_mutation(program)

    result, *afters = _results(program, 1 + len(carried))
    stored = program.state_dict | program.constants
    traced_inputs, weights = [], {}
    placeholders = program.graph.find_nodes(op="placeholder")
    for node, spec in zip(placeholders, program.graph_signature.input_specs, strict=True):
        if spec.kind is InputKind.USER_INPUT:
            traced_inputs.append(node)
        elif node.users:
            weights[node] = stored[spec.target].detach()
    calls = _calls_behind([result, *afters])
    return Trace(
        inputs=traced_inputs[: len(inputs)],
        weights=weights,
        calls=calls,
        instructions=list(unroll(calls, marks.loops)),
        result=result,
        carried=list(map(Carried, carried, traced_inputs[len(inputs) :], afters)),
        draws=marks.draws,
    )


class _SkippingIdleGradSwitches(TorchFunctionMode):
    """For each `no_grad` that it sees, `torch.export` generates the whole graph's code again."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Iterable[type],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func is torch._C._set_grad_enabled and args == (torch.is_grad_enabled(),):
            return None
        return func(*args, **(kwargs or {}))


def run_node(node: fx.Node, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    assert callable(node.target)
    return node.target(*args, **kwargs)


def _results(program: ExportedProgram, count: int) -> list[fx.Node]:
    signature = program.graph_signature
    if len(signature.output_specs) != count or len(signature.user_outputs) != count:
        changed = [spec.target for spec in signature.output_specs if spec.target]
        expected = "one tensor" if count == 1 else f"{count} tensors"
        raise Error(
            f"expected the module to return {expected} and change nothing; it returns "
            f"{len(signature.user_outputs)} and changes {changed}"
        )
    results: list[fx.Node] = []
    fx.node.map_arg(program.graph.output_node().args, results.append)
    return results


def _arguments(node: fx.Node, values: dict[fx.Node, Any]) -> Any:
    return fx.node.map_arg((node.args, node.kwargs), values.__getitem__)


def _calls_behind(results: Sequence[fx.Node]) -> list[fx.Node]:
    nodes = results[0].graph.nodes
    needed = set(results)
    for node in reversed(nodes):
        if node in needed:
            needed.update(node.all_input_nodes)
    return [node for node in nodes if node in needed and node.op == "call_function"]


def _round(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Keeps a value that is too large. The compiler may fold it away, and otherwise refuses it."""
    rounded = tensor.to(dtype).to(tensor.dtype)
    return torch.where(rounded.isinf(), tensor, rounded)


def _widen(value: Any) -> Any:
    if isinstance(value, Tensor) and value.dtype is torch.float32:
        return value.double()
    return torch.float64 if value is torch.float32 else value

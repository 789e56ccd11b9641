"""Captures a module as a graph of ATen operators that mutate nothing."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx, nn
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.overrides import TorchFunctionMode

from actuon import Error
from actuon.export.draws import Draw, Replacing
from actuon.export.errors import explained
from actuon.export.known_values import knowing_values
from actuon.export.loops import Drawn, Instruction, Pick, Until, unroll
from actuon.export.markers import marking
from actuon.export.mutation import remove_mutation
from actuon.export.operators import PRODUCTS, SHAPE_READERS
from actuon.export.operators.composites import Decompositions, decomposed
from actuon.export.packed import LOOKUPS
from actuon.export.parameters import identity, traceable
from actuon.export.products import SpellingOutProducts
from actuon.export.scalar_indices import KeepingScalarIndices
from actuon.export.side_inputs import SideInputs
from actuon.export.sources import above_the_tracer, recording_sources

_EMBEDDING = torch.ops.aten.embedding.default
# The compiler gives a table of this many rows the 16-bit type.
_LEAST_VOCABULARY = 1024
# Converting a weight for each of a hundred iterations would take longer than using it.
_MOST_KEPT_BYTES = 2 << 30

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
    carries_on_backend: bool = False
    """Whether the carried tensors stay there, and so are no inputs of the program."""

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
        widened = _Converted(self, _widen)

        def run(node: fx.Node, values: dict[fx.Node, Any]) -> Any:
            if node.target in LOOKUPS:
                return _widen(run_node(node, *_arguments(node, values)))
            arguments = fx.node.map_arg((node.args, node.kwargs), partial(widened.of, values))
            return run_node(node, *fx.node.map_aggregate(arguments, _widen))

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
        rounded, varying = _Converted(self, partial(_round, dtype=dtype)), self.varying()

        def run(node: fx.Node, values: dict[fx.Node, Any]) -> Any:
            args, kwargs = _arguments(node, values)
            if node.target in PRODUCTS:
                args = [*fx.node.map_arg(node.args[:2], partial(rounded.of, values)), *args[2:]]
            result = run_node(node, args, kwargs)
            reads_vocabulary = node.target is _EMBEDDING and len(args[0]) >= _LEAST_VOCABULARY
            return _round(result, dtype) if reads_vocabulary and node in varying else result

        return self._evaluate(inputs, noise, carried, amend, run)

    def varying(self) -> set[fx.Node]:
        """The nodes that an input, a carried tensor or a draw reaches."""
        nodes = {*self.inputs, *(tensor.before for tensor in self.carried)}
        for each in self.instructions:
            is_reached = not nodes.isdisjoint(each.operands)
            if isinstance(each, Drawn) or (is_reached and each.node.target not in SHAPE_READERS):
                nodes.add(each.node)
        return nodes

    def lifetimes(self) -> Iterator[tuple[Instruction, list[fx.Node]]]:
        """Each instruction, with the operands that nothing needs after it."""
        results = {self.result, *(tensor.after for tensor in self.carried)}
        last_read = {
            operand: position
            for position, instruction in enumerate(self.instructions)
            for operand in instruction.operands
            if operand not in results
        }
        for position, instruction in enumerate(self.instructions):
            yield (
                instruction,
                [each for each in instruction.operands if last_read.get(each) == position],
            )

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

        def call(node: fx.Node) -> None:
            values[node] = run(node, values)
            if amend is not None:
                amend(node, values)

        for instruction, spent in self.lifetimes():
            if isinstance(instruction, Drawn):
                values[instruction.node] = noise[instruction.number]
            elif isinstance(instruction, Pick):
                whole, row = values[instruction.operands[0]], instruction.row
                values[instruction.node] = whole if row is None else whole[row]
            elif isinstance(instruction, Until):
                instruction.finish(values, call)
            else:
                call(instruction.node)
            for operand in spent:
                del values[operand]
        carried.update({name: values[after] for name, _, after in self.carried})
        return values[self.result]


class _Converted:
    """Converts each value as it is read. Only weights that a loop reads again are kept."""

    def __init__(self, trace: Trace, convert: Callable[[Any], Any]) -> None:
        reads = Counter(operand for each in trace.instructions for operand in each.operands)
        self._reread = {node for node in trace.weights if reads[node] > len(node.users)}
        self._convert = convert
        self._kept: dict[fx.Node, Tensor] = {}
        self._spare_bytes = _MOST_KEPT_BYTES

    def of(self, values: dict[fx.Node, Any], node: fx.Node) -> Any:
        if node in self._kept:
            return self._kept[node]
        value = self._convert(values[node])
        if node in self._reread and value.nbytes <= self._spare_bytes:
            self._kept[node] = value
            self._spare_bytes -= value.nbytes
        return value


def capture(
    module: nn.Module,
    inputs: Sequence[Tensor],
    carried: Mapping[str, Sequence[int]] | None = None,
    decompositions: Decompositions | None = None,
) -> Trace:
    """Traces a module that returns one tensor. Every shape is fixed to that of `inputs`.

    With the shapes of `carried` tensors, it takes those after the inputs, and returns their next
    values after its result. `decompositions` replace operators, at the cost of a second trace.
    """
    carried = carried or {}
    examples = (*inputs, *(torch.zeros(tuple(shape)) for shape in carried.values()))
    with explained("torch.export cannot trace the policy"):
        # The recorder of sources goes last, to see each random call before it is replaced.
        with (
            torch.no_grad(),
            _leaving_no_mode(),
            knowing_values(module),
            traceable(module) as packed,
            marking() as marks,
            above_the_tracer(module, _SkippingIdleGradSwitches()),
            above_the_tracer(module, KeepingScalarIndices()),
            above_the_tracer(module, SpellingOutProducts()),
            above_the_tracer(module, Replacing(marks.draw)),
            recording_sources(module),
        ):
            program = torch.export.export(module, examples, strict=False)
        program = remove_mutation(program)
        if decompositions and any(node.target in decompositions for node in program.graph.nodes):
            program = decomposed(program, decompositions)

    result, *afters = _results(program, 1 + len(carried))
    stored = program.state_dict | program.constants
    traced_inputs, weights = [], {}
    placeholders = program.graph.find_nodes(op="placeholder")
    for node, spec in zip(placeholders, program.graph_signature.input_specs, strict=True):
        if spec.kind is InputKind.USER_INPUT:
            traced_inputs.append(node)
        elif node.users:
            weight = stored[spec.target].detach()
            weights[node] = packed.get(identity(weight), weight)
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


@contextmanager
def _leaving_no_mode() -> Iterator[None]:
    """When a trace fails, PyTorch skips the hooks that leave our modes, and its own stay active."""
    depth = torch._C._len_torch_function_stack()
    try:
        yield
    finally:
        while torch._C._len_torch_function_stack() > depth:
            torch._C._pop_torch_function_stack()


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
    if dtype is torch.float32 or rounded.sum().isfinite():
        return rounded
    return torch.where(rounded.isinf(), tensor, rounded)


def _widen(value: Any) -> Any:
    if isinstance(value, Tensor) and value.dtype is torch.float32:
        return value.double()
    return torch.float64 if value is torch.float32 else value

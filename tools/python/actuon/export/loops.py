"""Loops, whose body is traced once. Those of a fixed count are then inlined."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, cast

from torch import Tensor, fx

from actuon import Error
from actuon.export import markers
from actuon.export.markers import DRAW, ENTER, LEAVE, ROW, UNTIL, Loop


def repeat(body: Callable[..., Tensor], value: Tensor, *tables: Tensor) -> Tensor:
    """`for rows in zip(*tables): value = body(value, *rows)`, and then `value`.

    The body keeps the value's shape and type. It may read outer tensors, but not change them, and
    it may draw random numbers.
    """
    lengths = [len(table) for table in tables]
    if len(set(lengths)) != 1:
        raise Error(f"repeat: expected one or more tables of one length, got lengths {lengths}")
    marks = markers.CURRENT.get()
    if marks is None or lengths[0] == 0:
        for rows in zip(*tables, strict=True):
            value = body(value, *rows)
        return value
    if marks.in_loop:
        raise Error("repeat: expected no loop within a loop")

    first_draw = len(marks.draws)
    marks.in_loop = True
    entered = ENTER(value, len(marks.loops))
    result = body(entered, *(ROW(table, entered) for table in tables))
    marks.in_loop = False
    if (result.dtype, result.shape) != (value.dtype, value.shape):
        raise Error(
            f"repeat: expected the body to give {value.dtype} {list(value.shape)}, "
            f"got {result.dtype} {list(result.shape)}"
        )
    marks.loops.append(Loop(lengths[0], range(first_draw, len(marks.draws))))
    marks.draws += marks.draws[first_draw:] * (lengths[0] - 1)
    left: Tensor = LEAVE(result, entered)
    return left


class Call(NamedTuple):
    """The node's operator runs on the latest values of its operands."""

    node: fx.Node
    operands: Sequence[fx.Node]


class Pick(NamedTuple):
    """The node takes the value of its one operand, or of a row of it."""

    node: fx.Node
    operands: Sequence[fx.Node]
    row: int | None = None


class Drawn(NamedTuple):
    node: fx.Node
    number: int
    operands: Sequence[fx.Node] = ()


class Until(NamedTuple):
    """Ends a run of `repeat_until`. The operands include all that its further runs read."""

    node: fx.Node
    operands: Sequence[fx.Node]
    begin: fx.Node
    body: Sequence[fx.Node]

    def finish(self, values: dict[fx.Node, Any], call: Callable[[fx.Node], None]) -> None:
        """After the first run. `call` adds the value of a node to `values`."""
        for runs in itertools.count(1):
            following, done, _, most = cast(Any, fx.node.map_arg(self.node.args, values.get))
            if done or runs == most:
                break
            values[self.begin] = following
            for node in self.body:
                call(node)
        values[self.node] = following


Instruction = Call | Pick | Drawn | Until


def unroll(calls: Sequence[fx.Node], loops: Sequence[Loop]) -> Iterator[Instruction]:
    """Every iteration in turn. A node that is the same in all of them comes in the first alone."""
    for position, node in enumerate(calls):
        yield _until(calls[:position], node) if node.target is UNTIL else _first_instruction(node)
        if node.target is LEAVE:
            entered = _operand(node, 1)
            loop = loops[_number(entered, 1)]
            body = [
                _first_instruction(each) for each in _body(calls[: position + 1], loop, entered)
            ]
            for iteration in range(1, loop.iterations):
                yield Pick(entered, [node])
                yield from (_in_iteration(each, loop, iteration) for each in body)


def _body(calls: Sequence[fx.Node], loop: Loop, entered: fx.Node) -> Iterator[fx.Node]:
    varying = {entered}
    for node in calls:
        drawn = node.target is DRAW and _number(node, 0) in loop.draws
        if drawn or not varying.isdisjoint(node.all_input_nodes):
            varying.add(node)
            yield node


def _until(earlier: Sequence[fx.Node], node: fx.Node) -> Until:
    begin = _operand(_operand(node, 2), 0)
    body = list(_body(earlier, Loop(1, range(0)), begin))
    read = {operand: None for each in body for operand in each.all_input_nodes}
    inner = {begin, *body}
    outer = [operand for operand in read if operand not in inner]
    return Until(node, list(dict.fromkeys([*node.all_input_nodes, *outer])), begin, body)


def _first_instruction(node: fx.Node) -> Instruction:
    if node.target is DRAW:
        return Drawn(node, _number(node, 0))
    if node.target in (ENTER, ROW, LEAVE):
        return Pick(node, [_operand(node, 0)], 0 if node.target is ROW else None)
    return Call(node, node.all_input_nodes)


def _in_iteration(first: Instruction, loop: Loop, iteration: int) -> Instruction:
    if isinstance(first, Drawn):
        return first._replace(number=first.number + iteration * len(loop.draws))
    if isinstance(first, Pick) and first.row is not None:
        return first._replace(row=iteration)
    return first


def _operand(node: fx.Node, index: int) -> fx.Node:
    operand = node.args[index]
    assert isinstance(operand, fx.Node)
    return operand


def _number(node: fx.Node, index: int) -> int:
    number = node.args[index]
    assert isinstance(number, int)
    return number

"""Operators that stand for draws, loops, choices and checks in a trace."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

import torch
from torch import Tensor

from actuon.export.draws import Draw

_LIBRARY = torch.library.Library("actuon", "DEF")  # type: ignore[no-untyped-call]


def _define(schema: str, example: object) -> torch._ops.OpOverload:
    name = _LIBRARY.define(schema)  # type: ignore[no-untyped-call]
    _LIBRARY.impl(name, example, "CompositeExplicitAutograd")  # type: ignore[no-untyped-call]
    operator: torch._ops.OpOverload = getattr(torch.ops.actuon, name).default
    return operator


DRAW = _define(
    # The tracer passes a device to every operator that takes no tensor.
    "draw(int number, int[] shape, ScalarType dtype, *, Device? device=None) -> Tensor",
    lambda number, shape, dtype, device=None: torch.empty(shape, dtype=dtype, device=device),
)
"""Within a loop, `number` is that of the first iteration's draw."""

ENTER = _define(
    "enter(Tensor initial, int loop) -> Tensor",
    lambda initial, loop: initial.new_empty(initial.shape),
)
"""What an iteration starts from."""

ROW = _define(
    "row(Tensor table, Tensor entered) -> Tensor",
    lambda table, entered: table.new_empty(table.shape[1:]),
)
"""An iteration's row of a table."""

LEAVE = _define(
    "leave(Tensor result, Tensor entered) -> Tensor",
    lambda result, entered: result.new_empty(result.shape),
)
"""What an iteration ends with."""

BEGIN = _define(
    "begin(Tensor[] initial) -> Tensor[]", lambda initial: [each.clone() for each in initial]
)
"""The variables that a run of `repeat_until` starts from."""

UNTIL = _define(
    "until(Tensor[] following, Tensor done, Tensor begun, int most_runs) -> Tensor[]",
    lambda following, done, begun, most_runs: [each.clone() for each in following],
)
"""The variables that its last run ends with. `begun` is one of those of `BEGIN`."""

CHOOSE = _define(
    "choose(Tensor scores, Tensor number, int most) -> Tensor",
    lambda scores, number, most: scores.argmax(0, keepdim=True),
)

FAIL_IF = _define(
    "fail_if(Tensor value, Tensor failed, str reason) -> Tensor",
    lambda value, failed, reason: torch.where(failed != 0, torch.nan, value),
)


@dataclass(frozen=True)
class Loop:
    iterations: int
    draws: range
    """The numbers of the first iteration's. Each later iteration has the next as many."""


@dataclass
class Marks:
    """What a trace's markers refer to."""

    draws: list[Draw] = field(default_factory=list)
    """Of every iteration, and even if nothing reads them."""
    loops: list[Loop] = field(default_factory=list)
    in_loop: bool = False

    def draw(self, draw: Draw) -> Tensor:
        self.draws.append(draw)
        marker: Tensor = DRAW(len(self.draws) - 1, draw.shape, draw.dtype)
        return marker


CURRENT: ContextVar[Marks | None] = ContextVar("marks", default=None)


@contextmanager
def marking() -> Iterator[Marks]:
    marks = Marks()
    token = CURRENT.set(marks)
    try:
        yield marks
    finally:
        CURRENT.reset(token)

"""Test cases for a policy that makes so many greedy choices that some are always near-ties.

Each call then carries PyTorch's choices. A bundle takes one only if it scores that choice nearly as
high as its own, by a slack that follows from what rounding does to the scores.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, fx

from actuon import Error
from actuon.export.markers import CHOOSE, FAIL_IF
from actuon.export.trace import Trace

# The best scores of a choice, among which rounding is measured. What moves all alike is harmless.
_RIVALS = 16
# A backend's noise may be twice the yardstick's. The rest is for the luck of so few samples.
_SLACK_PER_ERROR = 4


class Hinted(NamedTuple):
    hints: list[float]
    """The place of each choice, and then the slack of each."""
    chunk: NDArray[np.floating]
    """The yardstick's, with those choices."""


def hint_count(trace: Trace) -> int:
    """The values in the bundle's buffer of hints, or 0."""
    counts: list[Any] = [node.args[2] for node in trace.calls if node.target is CHOOSE]
    return 2 * int(counts[0]) if counts else 0


def hinted(trace: Trace, inputs: Sequence[Tensor], rounding: torch.dtype) -> Hinted:
    """`rounding` is the type of the products' factors."""
    hints = torch.zeros(2, hint_count(trace) // 2)
    plain: dict[int, tuple[Tensor, Tensor]] = {}

    def note(node: fx.Node, values: dict[fx.Node, Any]) -> None:
        if node.target is CHOOSE:
            scores, number, _ = _arguments(node, values)
            plain[int(number)] = scores.topk(min(_RIVALS, len(scores)))
            hints[0, number] = float(values[node])
        elif node.target is FAIL_IF:
            _, failed, reason = _arguments(node, values)
            if failed:
                raise Error(
                    f"on a test observation, {reason}. Give observations that the policy knows, "
                    "with --dataset"
                )

    def force(node: fx.Node, values: dict[fx.Node, Any]) -> None:
        if node.target is CHOOSE:
            scores, number, _ = _arguments(node, values)
            best, places = plain[int(number)]
            errors = (scores[places] - best).nan_to_num(0, 0, 0)
            spread = errors.max() - errors.min() + torch.finfo(torch.float32).eps * best[0].abs()
            hints[1, number] = _SLACK_PER_ERROR * float(spread)
            values[node] = hints[0, number].long()

    trace.evaluate_rounded(inputs, torch.float32, amend=note)
    yardstick: Callable[..., Tensor] = partial(trace.evaluate_rounded, dtype=rounding)
    if rounding is torch.float32:
        yardstick = trace.evaluate_in_float64
    chunk = yardstick(inputs, amend=force)
    return Hinted(hints.flatten().tolist(), chunk.numpy())


def _arguments(node: fx.Node, values: dict[fx.Node, Any]) -> Any:
    return fx.node.map_arg(node.args, values.__getitem__)

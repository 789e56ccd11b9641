"""What an argmax or a top-k would choose if rounding moved its scores."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx

from actuon import Error
from actuon.export.chunks import Chunk
from actuon.export.loops import Until
from actuon.export.markers import DRAW
from actuon.export.operators.calls import schema_arguments
from actuon.export.trace import Amend, Trace, run_node

aten = torch.ops.aten

_GIVE_PLACES = {aten.argmax.default, aten.argmin.default}
_GIVE_VALUES_AND_PLACES = {aten.topk.default, aten.max.dim, aten.min.dim}

# Each score is moved by this many times the largest error that rounding gave any of its rivals.
_MARGIN = 2
# In normalised units. Another order of the same choices changes only the order of a sum.
_NEGLIGIBLE = 1e-4


class _Outcome(NamedTuple):
    chunk: Tensor
    carried: dict[str, Tensor]
    scores: list[Tensor]
    """Of each choice in turn."""


def makes_choices(trace: Trace) -> bool:
    if any(
        isinstance(each, Until) and any(map(_is_choice, each.body)) for each in trace.instructions
    ):
        raise Error("repeat_until: expected each choice within the loop to be made by `greedy`")
    return any(map(_is_choice, trace.calls))


def other_choices(trace: Trace, chunk: Chunk, rounding: torch.dtype) -> list[Amend]:
    """Each makes one evaluation of the chunk choose as another backend might at a near-tie."""
    if not makes_choices(trace):
        return []
    trial = Trial(trace, list(chunk.inputs), list(chunk.noise), chunk.carried)
    return [_choosing([], scores) for scores in trial.shaken_scores(rounding)]


class Trial:
    """One chunk, evaluated in several ways."""

    def __init__(
        self, trace: Trace, window: list[Tensor], noise: list[Tensor], carried: dict[str, Tensor]
    ) -> None:
        self._trace, self._window, self._noise, self._carried = trace, window, noise, carried
        self._choices = [each.node for each in trace.instructions if _is_choice(each.node)]
        self.plain = self._evaluate(torch.float32)

    def survives(self, rounding: torch.dtype, spreads: Tensor) -> bool:
        """Whether the results stay when any two neighbours in rank move toward each other."""
        if not self.plain.chunk.isfinite().all():
            return True  # That is no matter of ties, and is refused where LeRobot runs.
        for moved in self.shaken_scores(rounding):
            other = self._evaluate(torch.float32, choose_by=moved)
            changes = [(other.chunk - self.plain.chunk) / spreads]
            changes += [other.carried[name] - kept for name, kept in self.plain.carried.items()]
            if not all(change.abs().max() <= _NEGLIGIBLE for change in changes):
                return False
        return True

    def shaken_scores(self, rounding: torch.dtype) -> Iterator[list[Tensor]]:
        """Those of every choice, as rounding might move them: one way, and then the other."""
        yardstick = torch.float64 if rounding is torch.float32 else rounding
        rounded = self._evaluate(yardstick, choose_by=self.plain.scores).scores
        for sign in (1, -1):
            yield [
                _shaken(*each, sign)
                for each in zip(self._choices, self.plain.scores, rounded, strict=True)
            ]

    def _evaluate(self, dtype: torch.dtype, choose_by: Sequence[Tensor] = ()) -> _Outcome:
        carried = dict(self._carried)
        scores: list[Tensor] = []
        amend = _choosing(scores, choose_by)
        if dtype is torch.float64:
            chunk = self._trace.evaluate_in_float64(self._window, self._noise, carried, amend)
        else:
            chunk = self._trace.evaluate_rounded(self._window, dtype, self._noise, carried, amend)
        return _Outcome(chunk, carried, scores)


def _choosing(scores: list[Tensor], choose_by: Sequence[Tensor]) -> Amend:
    """Collects each choice's `scores`, and makes it by those of `choose_by` if there are any."""

    def amend(node: fx.Node, values: dict[fx.Node, Any]) -> None:
        if not _is_choice(node):
            return
        scores.append(values[node.all_input_nodes[0]])
        if choose_by:
            other = run_node(node, [choose_by[len(scores) - 1], *node.args[1:]], dict(node.kwargs))
            values[node] = other if node.target in _GIVE_PLACES else (values[node][0], other[1])

    return amend


def _is_choice(node: fx.Node) -> bool:
    if node.target not in _GIVE_PLACES | _GIVE_VALUES_AND_PLACES:
        return False
    # Integers are not rounded, and every backend takes the first of equals.
    if not node.all_input_nodes[0].meta["val"].is_floating_point():
        return False
    if node.target in _GIVE_VALUES_AND_PLACES:
        return any(
            user.target is operator.getitem and user.args[1] == 1 and user.users
            for user in node.users
        )
    return True


def _shaken(choice: fx.Node, plain: Tensor, rounded: Tensor, sign: int) -> Tensor:
    """The scores, raised and lowered alternately in the order of their size."""
    scores, others = plain.double(), rounded.double()
    if _is_multinomial(choice):
        # Its errors are relative, down to where float32 runs out.
        least = torch.finfo(torch.float32).tiny
        scores, others = scores.clamp(min=least).log(), others.clamp(min=least).log()
    axis = schema_arguments(choice)["dim"]
    if axis is None:
        scores, others, axis = scores.flatten(), others.flatten(), 0
    # An exact tie has no error, and PyTorch may still break it in another way than a bundle.
    errors = (scores - others).abs() + torch.finfo(torch.float32).eps * scores.abs() + 1e-30
    distance = _MARGIN * errors.nan_to_num(0, 0).amax(axis, keepdim=True)
    ranks = scores.argsort(dim=axis, stable=True).argsort(dim=axis)
    shaken: Tensor = scores + sign * (1 - 2 * (ranks % 2)) * distance
    return shaken.reshape(plain.shape)


def _is_multinomial(choice: fx.Node) -> bool:
    scores = choice.all_input_nodes[0]
    return scores.target is aten.div.Tensor and scores.all_input_nodes[-1].target is DRAW

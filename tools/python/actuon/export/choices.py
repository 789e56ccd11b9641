"""Finds test observations and draws on which no discrete choice hangs on rounding.

At a near-tie in an argmax or a top-k, two correct backends may choose differently, and then give
unrelated actions. A bundle's test cases must pass on every backend, so they hold no such tie.
"""

import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx

from actuon import Error
from actuon.export.markers import DRAW
from actuon.export.operators.calls import schema_arguments
from actuon.export.original import Original
from actuon.export.trace import Amend, Trace, run_node
from actuon.export.wrapper import window_of

aten = torch.ops.aten

_GIVE_PLACES = {aten.argmax.default, aten.argmin.default}
_GIVE_VALUES_AND_PLACES = {aten.topk.default, aten.max.dim, aten.min.dim}

# Each score is moved by this many times the largest error that rounding gave any of its rivals.
_MARGIN = 2
# In normalised units. Another order of the same choices changes only the order of a sum.
_NEGLIGIBLE = 1e-4
_TRIES = 48
_TRIES_WITH_EVERY_CANDIDATE = 8
_TRIES_WITH_A_DATASET = 16


class Script(NamedTuple):
    """The seed of the observation, and the draws, of each chunk of an episode."""

    seeds: list[int]
    noise: list[list[Tensor]]


class _Outcome(NamedTuple):
    chunk: Tensor
    carried: dict[str, Tensor]
    scores: list[Tensor]
    """Of each choice in turn."""


def makes_choices(trace: Trace) -> bool:
    return any(map(_is_choice, trace.calls))


def script_without_near_ties(
    original: Original, trace: Trace, rounding: torch.dtype, chunks: int, episode: Sequence[int]
) -> Script:
    """`rounding` is the type of the products' factors.

    The first two chunks also serve a second `episode`, which lists its observation at each tick.
    """
    script = Script([], [])
    carried: dict[str, Tensor] = {}
    spreads = torch.tensor([joint.spread for joint in original.joints])
    for chunk in range(chunks):
        earlier = list(map(original.sample, script.seeds))
        for seed, noise in _tries(original, trace, rounding, chunk, chunks):
            seen = [*earlier, original.sample(seed)]
            episodes = [seen]
            if chunk == 1 and original.recipe.history() > 1:
                episodes.append([seen[index] for index in episode])
            trials = [
                _Trial(trace, window_of(each, original.recipe.history()), noise, carried)
                for each in episodes
            ]
            if all(trial.survives(rounding, spreads) for trial in trials):
                break
        else:
            raise Error(
                f"on each of {_TRIES} test observations, a choice of this policy is a tie or so "
                f"near one that rounding to {str(rounding).removeprefix('torch.')} decides it. "
                "Its scores may be untrained, or need a wider dtype"
            )
        script.seeds.append(seed)
        script.noise.append(noise)
        carried = trials[0].plain.carried
    return script


def _tries(
    original: Original, trace: Trace, rounding: torch.dtype, chunk: int, chunks: int
) -> Iterator[tuple[int, list[Tensor]]]:
    """The seed of an observation, and draws."""
    generator = torch.Generator().manual_seed(chunk)
    recorded_count = original.signature.recorded_count
    # No two chunks share an observation.
    recorded = range(chunk, recorded_count, chunks)
    for number in range(_TRIES):
        noise = [draw.sample(generator) for draw in trace.draws]
        if rounding is not torch.float32 or number >= _TRIES_WITH_EVERY_CANDIDATE:
            noise = list(map(original.recipe.with_few_candidates, trace.draws, noise))
        seed = recorded_count + chunk * _TRIES + number
        if recorded and number < _TRIES_WITH_A_DATASET:
            seed = recorded[number % len(recorded)]
        yield seed, noise


class _Trial:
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
        yardstick = torch.float64 if rounding is torch.float32 else rounding
        rounded = self._evaluate(yardstick, choose_by=self.plain.scores).scores
        for sign in (1, -1):
            moved = [
                _shaken(*each, sign)
                for each in zip(self._choices, self.plain.scores, rounded, strict=True)
            ]
            other = self._evaluate(torch.float32, choose_by=moved)
            changes = [(other.chunk - self.plain.chunk) / spreads]
            changes += [other.carried[name] - kept for name, kept in self.plain.carried.items()]
            if not all(change.abs().max() <= _NEGLIGIBLE for change in changes):
                return False
        return True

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

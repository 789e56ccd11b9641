"""Finds test observations and draws on which no discrete choice hangs on rounding.

At a near-tie in an argmax or a top-k, two correct backends may choose differently, and then give
unrelated actions. A bundle's test cases must pass on every backend, so they hold no such tie.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from actuon import Error
from actuon.export.near_ties import Trial
from actuon.export.original import Original
from actuon.export.trace import Trace
from actuon.export.wrapper import window_of

_TRIES = 48
_TRIES_WITH_EVERY_CANDIDATE = 8
_TRIES_WITH_A_DATASET = 16


class Script(NamedTuple):
    """The seed of the observation, and the draws, of each chunk of an episode."""

    seeds: list[int]
    noise: list[list[Tensor]]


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
                Trial(trace, window_of(each, original.recipe.history()), noise, carried)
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

"""Holds a plug-in's recipe to its policy. Our own recipes have the test suite for that."""

import itertools
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from actuon import Error
from actuon.export.accuracy import LIMIT, Accuracy
from actuon.export.cases import Answers
from actuon.export.draws import recording
from actuon.export.errors import explained
from actuon.export.original import Original
from actuon.export.recipes import policy_types
from actuon.export.trace import Trace

# The second shows a wrong history or carried tensor.
_CHUNKS = 2
# Two float32 runs round independently, and few values make a poor estimate of how much.
_ROUNDING_ALLOWANCE = 10


def check_agreement(original: Original, answers: Answers, trace: Trace) -> None:
    if original.recipe.config.type not in policy_types():
        accuracy = Accuracy("LeRobot", [joint.spread for joint in original.joints])
        _check_prediction(type(original.recipe).__name__, answers, trace, accuracy)
        if original.recipe.playback().ensemble_coefficient is None:
            _check_queue(original, accuracy)


def _check_prediction(recipe: str, answers: Answers, trace: Trace, accuracy: Accuracy) -> None:
    """The bundle's own check would take a small mistake for LeRobot's rounding."""

    def chunks(in_float64: bool) -> NDArray[np.floating]:
        in_float32 = partial(trace.evaluate_rounded, dtype=torch.float32)
        evaluate = trace.evaluate_in_float64 if in_float64 else in_float32
        carried: dict[str, torch.Tensor] = {}
        inputs = itertools.islice(answers.chunk_inputs(), _CHUNKS)
        return np.stack(
            [evaluate(window, noise=noise, carried=carried).numpy() for window, noise in inputs]
        )

    expected, exact = answers.chunks[:_CHUNKS], chunks(in_float64=True)
    if exact.shape != expected.shape:
        raise Error(
            f"{recipe}: expected predict and original_chunk to give chunks of one shape, got "
            f"{list(exact.shape[1:])} and {list(expected.shape[1:])} without their first axes"
        )
    error = accuracy.largest(expected - exact)
    if error > LIMIT:
        rounding = accuracy.largest(chunks(in_float64=False) - exact)
        if error > _ROUNDING_ALLOWANCE * rounding:
            raise Error(
                f"{recipe}: predict is {error:.1e} from the policy's own chunk in normalised "
                f"units, and rounding explains about {rounding:.1e}. Check it, history and carried"
            )


def _check_queue(original: Original, accuracy: Accuracy) -> None:
    """The bundle's own check plays too few ticks to reach the end of a long chunk."""
    count = original.recipe.playback().actions_per_chunk
    first, later = original.sample(0), original.sample(1)
    with explained("LeRobot cannot run this checkpoint"):
        original.reset()
        with recording(torch.Generator().manual_seed(0)):
            chunk, other = original.predict_chunk(first), original.predict_chunk(later)
        original.reset()
        with recording(torch.Generator().manual_seed(0)):
            actions = [original.step(seen) for seen in (first, *[later] * count)]
        original.reset()

    pairs = zip(actions, chunk, strict=False)
    follows = [accuracy.largest(action - planned) <= LIMIT for action, planned in pairs]
    played = [*follows, False].index(False)
    # A policy that ignores what it sees may well go on as the last chunk did.
    if played < count or (played > count and accuracy.largest(other[0] - chunk[count]) > LIMIT):
        raise Error(
            f"{type(original.recipe).__name__}.playback: expected the number of a chunk's actions "
            f"that select_action plays, which is {played if played < count else 'larger'}; "
            f"got {count}"
        )

"""What a recipe needs to decode tokens: a loop that stops early, a greedy choice, and checks."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from actuon import Error
from actuon.export import markers
from actuon.export.markers import BEGIN, CHOOSE, FAIL_IF, UNTIL

Run = Callable[..., tuple[Sequence[Tensor], Tensor]]
"""Takes the variables, and gives their next values and whether the loop is done."""


def repeat_until(run: Run, variables: Sequence[Tensor], most_runs: int) -> list[Tensor]:
    """The variables after the first run that is done, or after `most_runs`.

    They are float32 or integers, and keep their shapes and types. A GPU runs on before it looks, so
    a run after the last must be done too, and must keep each variable that is read afterwards.
    """
    if most_runs < 1:
        raise Error(f"repeat_until: expected at least 1 run, got {most_runs}")
    marks = markers.CURRENT.get()
    if marks is None:
        for _ in range(most_runs):
            variables, done = run(*variables)
            if done:
                break
        return list(variables)
    if marks.in_loop:
        raise Error("repeat_until: expected no loop within a loop")

    draws = len(marks.draws)
    marks.in_loop = True
    current = BEGIN(list(variables))
    following, done = run(*current)
    marks.in_loop = False
    if len(marks.draws) != draws:
        raise Error("repeat_until: expected no random draw within the loop")
    return list(UNTIL(list(following), done, current[0], most_runs))


def greedy(scores: Tensor, number: Tensor, most: int) -> Tensor:
    """The place, [1], of the first of the largest scores: choice `number` of `most` in a chunk.

    Among so many choices some are near-ties, so the bundle's test cases carry hints for them.
    """
    place: Tensor = CHOOSE(scores.flatten(), number.reshape(1), most)
    return place


def unless(failed: Tensor, reason: str, value: Tensor) -> Tensor:
    """The float `value`, or NaN if any of `failed` is true. The runtime then gives the reason.

    If several fail, it gives the earliest's.
    """
    checked: Tensor = FAIL_IF(value, failed.to(torch.float32).max(), reason)
    return checked

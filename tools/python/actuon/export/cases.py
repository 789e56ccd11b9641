"""The test cases that a bundle carries, and how close to LeRobot it has to come."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from actuon import Error, Policy
from actuon._compiler import TestCall, TestCase
from actuon.export.errors import explained
from actuon.export.original import Original
from actuon.export.samples import Observation
from actuon.export.trace import Trace

# Errors are in normalised action units throughout.
LIMIT = 2e-5

# Where float32 itself cannot keep to the limit, a bundle may be this many times further from the
# exact answer than LeRobot is.
_ROUNDING_ALLOWANCE = 2
# The two errors can add up to three times LeRobot's. The rest is for other backends' rounding.
_TOLERANCE_PER_ROUNDING = 5
# A wrong trace would look like rounding, and excuse itself with a wide tolerance.
_MOST_ROUNDING = 0.01

# Every chunk is paid for at each replay, and every observation in the file's size.
_OBSERVATIONS = 2
_LONGEST_EPISODE = 12


class Answers:
    """What LeRobot does on a few made-up observations."""

    def __init__(self, original: Original) -> None:
        self.observations = [original.sample(seed) for seed in range(_OBSERVATIONS)]
        # The episode goes on into a second chunk, with another observation, if that is soon.
        ticks = min(original.recipe.playback().actions_per_chunk + 1, _LONGEST_EPISODE)
        self.shown = [0] + [1] * (ticks - 1)
        with explained("LeRobot cannot run this checkpoint"):
            original.reset()
            self.chunks = np.stack([original.predict_chunk(seen) for seen in self.observations])
            original.reset()
            self.actions = [original.step(self.observations[index]) for index in self.shown]
        if not np.isfinite(self.chunks).all():
            raise Error("LeRobot gives NaN or infinite actions with this checkpoint")


class Cases:
    """LeRobot's answers, with a tolerance that follows from how much of them is rounding."""

    def __init__(self, answers: Answers, trace: Trace, spreads: Sequence[float]) -> None:
        self._answers = answers
        self._spreads = np.array(spreads)
        self._exact_chunks = np.stack(
            [trace.evaluate_in_float64(tensors_of(seen)).numpy() for seen in answers.observations]
        )
        rounding = float(np.abs(self._errors(answers.chunks)).max())
        if not rounding <= _MOST_ROUNDING:
            raise Error(
                f"LeRobot is {rounding:.2e} from the traced graph in float64; expected at most "
                f"{_MOST_ROUNDING}. Either the trace misses something, or float32 cannot resolve "
                "this policy's actions"
            )
        self.tolerance = max(LIMIT, _TOLERANCE_PER_ROUNDING * rounding)

    def blobs(self) -> list[bytes]:
        return [array.tobytes() for seen in self._answers.observations for array in seen.values()]

    def embedded(self) -> list[TestCase]:
        chunks = [
            TestCall("predict_chunk", self._blob_indices(index), chunk)
            for index, chunk in enumerate(self._answers.chunks)
        ]
        steps = [
            TestCall("step", self._blob_indices(index), action)
            for index, action in zip(self._answers.shown, self._answers.actions, strict=True)
        ]
        return [
            TestCase("chunks", self.tolerance, chunks),
            TestCase("episode", self.tolerance, steps),
        ]

    def check(self, policy: Policy) -> float:
        """Returns the bundle's largest error against LeRobot, or raises if that is too large."""
        largest = policy.verify().max_error
        if largest > LIMIT:
            chunks = np.stack([policy.predict_chunk(seen) for seen in self._answers.observations])
            ours, theirs = self._rms_rounding(chunks), self._rms_rounding(self._answers.chunks)
            if not ours <= _ROUNDING_ALLOWANCE * theirs:
                raise Error(
                    f"the bundle is {largest:.2e} from LeRobot, over the limit of {LIMIT:.0e}, and "
                    f"rounding does not explain it: its RMS error against float64 is {ours:.2e}, "
                    f"and LeRobot's {theirs:.2e}"
                )
        return largest

    def _rms_rounding(self, chunks: NDArray[np.float32]) -> float:
        return float(np.sqrt(np.mean(self._errors(chunks) ** 2)))

    def _errors(self, chunks: NDArray[np.float32]) -> NDArray[np.float64]:
        errors: NDArray[np.float64] = (chunks - self._exact_chunks) / self._spreads
        return errors

    def _blob_indices(self, observation: int) -> Sequence[int]:
        count = len(self._answers.observations[observation])
        return list(range(observation * count, (observation + 1) * count))


def tensors_of(observation: Observation) -> list[torch.Tensor]:
    return [torch.from_numpy(array) for array in observation.values()]

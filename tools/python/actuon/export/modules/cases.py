"""The module's answers on test observations, as a bundle's test cases and as its check."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from actuon import Error, Policy
from actuon._compiler import TestCall, TestCase
from actuon.export.accuracy import LIMIT, SIXTEEN_BIT_TYPES, Accuracy, Chunks
from actuon.export.chunks import Given
from actuon.export.draws import Draw, Noise, recording
from actuon.export.modules.arguments import Input
from actuon.export.modules.eager import Eager
from actuon.export.samples import smooth_frame
from actuon.export.trace import Trace

_OBSERVATIONS = 8
# Every chunk is paid for at each replay, and every observation in the file's size.
_STORED_OBSERVATIONS = 2
_STORED_CHUNKS = 4
_LONGEST_EPISODE = 12
# The observation of each chunk of two episodes. The stored ones come twice, with another memory.
_CHUNKS = (0, 1, *range(_OBSERVATIONS))
_EPISODE = (1, 0)

_Observation = list[Tensor]


class _Answer(NamedTuple):
    observation: int
    chunk: NDArray[np.float32]
    noise: Noise


class Cases:
    """The first observation is the example. The others are made up, at about its size."""

    def __init__(self, eager: Eager, trace: Trace, dtype: str) -> None:
        self._eager, self._trace, self._dtype = eager, trace, dtype
        self._generator = torch.Generator().manual_seed(0)
        for vary in (_shifted, _scaled):
            self._observations = _observations(eager.inputs, vary)
            self._episodes = [list(self._play(order)) for order in (_CHUNKS, _EPISODE)]
            self._answers = np.stack([each.chunk for played in self._episodes for each in played])
            if np.isfinite(self._answers).all():
                break
        else:
            raise Error(f"{eager.name} gives NaN or infinite actions on or near the example inputs")
        # A module has no training statistics, so the size of its actions is the unit of errors.
        self.spread = math.sqrt(np.mean(np.square(self._answers, dtype=np.float64))) or 1.0
        self._accuracy = Accuracy("the module", [self.spread] * eager.joints)
        self._exact = self._evaluate(trace.evaluate_in_float64)
        self._tolerance = self._accuracy.float32_tolerance(self._answers, self._exact)
        self._rms_limit = None
        if dtype in SIXTEEN_BIT_TYPES:
            rounded = self._evaluate(
                partial(trace.evaluate_rounded, dtype=SIXTEEN_BIT_TYPES[dtype])
            )
            self._rms_limit, wider = self._accuracy.sixteen_bit_limits(
                self._answers, rounded, dtype
            )
            self._tolerance = max(self._tolerance, wider)

    def blobs(self) -> list[bytes]:
        stored = self._observations[:_STORED_OBSERVATIONS]
        return [tensor.numpy().tobytes() for observation in stored for tensor in observation]

    def embedded(self, actions_per_chunk: int) -> list[TestCase]:
        first, second = self._episodes
        chunks = [self._call("predict_chunk", each) for each in first[:_STORED_CHUNKS]]
        steps = [
            self._call("step", _Answer(observation, action, [] if tick else noise))
            for observation, chunk, noise in second
            for tick, action in enumerate(chunk[:actions_per_chunk])
        ]
        return [
            TestCase("chunks", self._tolerance, chunks),
            TestCase("episode", self._tolerance, steps[:_LONGEST_EPISODE]),
        ]

    def chunk_inputs(self) -> Iterator[Given]:
        """The trace's inputs and draws for each chunk of the first episode."""
        for index, _, noise in self._episodes[0]:
            yield self._observations[index], [torch.from_numpy(draw) for draw in noise]

    def check(self, policy: Policy) -> str:
        """Describes the bundle's error against the module, or raises if it is too large."""
        chunks = np.stack(list(self._replay(policy)))
        largest = self._accuracy.largest(chunks - self._answers)
        if self._rms_limit is not None:
            self._accuracy.check_sixteen_bits(chunks, self._answers, self._rms_limit, self._dtype)
        elif largest > LIMIT:
            self._accuracy.check_rounding(largest, chunks, self._answers, self._exact)
        policy.verify(close=True)
        return f"largest error {largest:.1e} of the actions' size, tolerance {self._tolerance:.1e}"

    def _play(self, order: Sequence[int]) -> Iterator[_Answer]:
        predict = self._eager.episode()
        for index in order:
            draws: list[Draw] = []
            with recording(self._generator, draws) as noise:
                chunk = predict(self._observations[index])
            if draws != self._trace.draws:
                theirs, ours = ([str(draw) for draw in each] for each in (draws, self._trace.draws))
                raise Error(f"{self._eager.name} draws {theirs}, but its trace draws {ours}")
            yield _Answer(index, chunk.numpy(), noise)

    def _evaluate(self, evaluate: Callable[..., Tensor]) -> Chunks:
        chunks = []
        for episode in self._episodes:
            carried: dict[str, Tensor] = {}
            for index, _, noise in episode:
                draws = [torch.from_numpy(draw) for draw in noise]
                chunks.append(evaluate(self._observations[index], noise=draws, carried=carried))
        return np.stack([chunk.numpy() for chunk in chunks])

    def _replay(self, policy: Policy) -> Iterator[NDArray[np.float32]]:
        for episode in self._episodes:
            policy.reset()
            for index, _, noise in episode:
                pairs = zip(self._eager.inputs, self._observations[index], strict=True)
                yield policy.predict_chunk({each.name: data.numpy() for each, data in pairs}, noise)

    def _call(self, kind: Literal["step", "predict_chunk"], answer: _Answer) -> TestCall:
        count = len(self._eager.inputs)
        blobs = range(answer.observation * count, (answer.observation + 1) * count)
        draws = [float(value) for draw in answer.noise for value in draw.flat]
        return TestCall(kind, list(blobs), answer.chunk, draws)


def _observations(
    inputs: Sequence[Input], vary: Callable[[Tensor, np.random.Generator], Tensor]
) -> list[_Observation]:
    random = np.random.default_rng(0)

    def made_up(feature: Input) -> Tensor:
        if not feature.is_image:
            return vary(feature.example_for_bundle(), random)
        height, width, _ = feature.shape
        return torch.from_numpy(smooth_frame(height, width, random))

    others = [list(map(made_up, inputs)) for _ in range(_OBSERVATIONS - 1)]
    return [[each.example_for_bundle() for each in inputs], *others]


def _shifted(example: Tensor, random: np.random.Generator) -> Tensor:
    """An example is often zeros, on which a wrong weight would not show."""
    size = float(example.double().square().mean().sqrt()) or 1.0
    return example + torch.from_numpy(random.uniform(-size, size, example.shape)).float()


def _scaled(example: Tensor, random: np.random.Generator) -> Tensor:
    """For a module that takes a logarithm, a root or an arcsine."""
    return example * torch.from_numpy(random.uniform(0.5, 1, example.shape)).float()

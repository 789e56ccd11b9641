"""The test cases that a bundle carries, and how close to LeRobot it has to come."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray

from actuon import Error, Policy
from actuon._compiler import TestCall, TestCase
from actuon.export.choices import Script, script_without_near_ties
from actuon.export.draws import Draw, Noise, recording
from actuon.export.effort import Effort
from actuon.export.errors import explained
from actuon.export.hints import hinted
from actuon.export.original import Leftover, Original
from actuon.export.samples import Observation
from actuon.export.trace import Trace
from actuon.export.wrapper import window_of

# Errors are in normalised action units throughout.
LIMIT = 2e-5

# Where float32 itself cannot keep to the limit, a bundle may be this many times further from the
# exact answer than LeRobot is.
_ROUNDING_ALLOWANCE = 2
# The two errors can add up to three times LeRobot's. The rest is for other backends' rounding.
_TOLERANCE_PER_ROUNDING = 5
# A wrong trace would look like rounding, and excuse itself with a wide tolerance.
_MOST_ROUNDING = 0.01

_SIXTEEN_BIT_TYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}
# Each backend draws its own rounding noise, which may be of twice the yardstick's size. The rest is
# for the luck of one draw's largest value.
_TOLERANCE_PER_SIXTEEN_BIT_ROUNDING = 3
# The check vouches for an input if one of a few changes moves the actions by this many limits.
_LEAST_SENSITIVITY = 10

# Every chunk is paid for at each replay, and every observation in the file's size.
_OBSERVATIONS = 2
_LONGEST_EPISODE = 12
# The ticks of a guided chunk that the last one decides.
_DELAY = 2

_Actions = NDArray[np.float32]
_Opener = Callable[[], Policy]


class Answers:
    """What LeRobot does on a few observations. The chunks are of one episode.

    Where the policy has them, the chunks' tasks take turns, and every second chunk is guided.
    """

    def __init__(self, original: Original, effort: Effort, script: Script | None = None) -> None:
        self.effort, count = effort, effort.observations
        seeds, self._given_noise = script or Script(list(range(count)), [[]] * count)
        self.observations = list(map(original.sample, seeds))
        self.recorded_count = sum(seed < original.signature.recorded_count for seed in seeds)
        """Those of the observations that are a dataset's."""
        # The episode goes on into a second chunk, with another observation, if that is soon.
        ticks = min(original.recipe.playback().actions_per_chunk + 1, _LONGEST_EPISODE)
        self.shown = [0] + [1] * (ticks - 1)
        self.history = original.recipe.history()
        self._generator = torch.Generator().manual_seed(0)
        self._draws: list[list[Draw]] = []
        tasks = original.prompting.sample_tasks if original.prompting else []
        self.tasks = [tasks[index % len(tasks)] if tasks else None for index in range(count)]
        self.leftovers: list[Leftover | None] = []
        self._side_inputs: list[list[torch.Tensor]] = []
        with explained("LeRobot cannot run this checkpoint"):
            original.reset()
            self.chunks, self.chunk_noise = self._play(partial(self._chunk, original), range(count))
            original.reset()
            self.actions, self.step_noise = self._play(partial(self._step, original), self.shown)
            original.task = self.tasks[0]
            original.reset()
        if not np.isfinite(self.chunks).all():
            raise Error("LeRobot gives NaN or infinite actions with this checkpoint")

    def without_near_ties(self, original: Original, trace: Trace, dtype: str) -> "Answers":
        """As many answers, to observations and draws on which every backend chooses alike."""
        rounding = _SIXTEEN_BIT_TYPES.get(dtype, torch.float32)
        count = len(self.observations)
        script = script_without_near_ties(original, trace, rounding, count, self.shown)
        return Answers(original, self.effort, script)

    def chunks_again(self, original: Original) -> NDArray[np.float32]:
        """With the same inputs and draws, from a policy whose weights have changed."""

        def chunk(index: int, earlier: Sequence[_Actions]) -> _Actions:
            original.task = self.tasks[index]
            return original.predict_chunk(self.observations[index], self.leftovers[index])

        self._generator.manual_seed(0)
        with explained("LeRobot cannot run this checkpoint"):
            original.reset()
            chunks, _ = self._play(chunk, range(len(self.observations)))
            original.task = self.tasks[0]
            original.reset()
        return chunks

    def check_draws(self, traced: Sequence[Draw]) -> None:
        """Refuses a trace that does not draw what LeRobot drew, in its order and shapes."""
        for draws in self._draws or [[]]:
            for number, (theirs, ours) in enumerate(itertools.zip_longest(draws, traced)):
                if theirs != ours:
                    raise Error(
                        f"draw {number}: LeRobot draws {theirs or 'nothing'}, "
                        f"but the trace draws {ours or 'nothing'}"
                    )

    def chunk_inputs(self) -> Iterator[tuple[list[torch.Tensor], list[torch.Tensor]]]:
        """The trace's inputs and draws for each chunk."""
        for index, noise in enumerate(self.chunk_noise):
            window = window_of(self.observations[: index + 1], self.history)
            yield window + self._side_inputs[index], [torch.from_numpy(draw) for draw in noise]

    def chunk_of(self, policy: Policy, index: int) -> NDArray[np.float32]:
        """A bundle's answer to the call that gave one of the chunks."""
        task, leftover = self.tasks[index], self.leftovers[index]
        if task is not None:
            policy.set_task(task)
        previous, delay = (leftover.previous, leftover.delay) if leftover else (None, 0)
        observation, noise = self.observations[index], self.chunk_noise[index]
        return policy.predict_chunk(observation, noise, previous=previous, delay=delay)

    def _chunk(self, original: Original, index: int, earlier: Sequence[_Actions]) -> _Actions:
        leftover = None
        if index % 2 == 1 and original.recipe.guidance() is not None:
            previous = earlier[-1][1:] if len(earlier[-1]) > 1 else earlier[-1]
            leftover = Leftover(previous, min(_DELAY, len(previous)))
        original.task = self.tasks[index]
        self.leftovers.append(leftover)
        self._side_inputs.append(original.side_inputs(self.observations[index], leftover))
        return original.predict_chunk(self.observations[index], leftover)

    def _step(self, original: Original, index: int, earlier: Sequence[_Actions]) -> _Actions:
        original.task = self.tasks[index]
        return original.step(self.observations[index])

    def _play(
        self, call: Callable[[int, Sequence[_Actions]], _Actions], shown: Sequence[int]
    ) -> tuple[_Actions, list[Noise]]:
        answers: list[_Actions] = []
        noises = []
        for index in shown:
            draws: list[Draw] = []
            with recording(self._generator, draws, self._given_noise[index]) as noise:
                answers.append(call(index, answers))
            noises.append(noise)
            if draws:
                self._draws.append(draws)
        return np.stack(answers), noises


class Cases:
    """LeRobot's answers, with a tolerance that follows from how much of them is rounding."""

    def __init__(
        self, answers: Answers, trace: Trace, spreads: Sequence[float], in_float64: bool = True
    ) -> None:
        self._answers = answers
        self._spreads = np.array(spreads)
        self._stored = answers.observations[:_OBSERVATIONS]
        self._first = answers.effort.first_stored_chunk
        self._stored_chunks = answers.chunks[self._first : _OBSERVATIONS]
        self._bundle_chunks: NDArray[np.float32] | None = None
        self._hints: list[list[float]] = [[]] * _OBSERVATIONS
        self._exact_chunks = np.stack(self._evaluate(trace, in_float64))
        rounding = self._largest(self._stored_chunks - self._exact_chunks)
        if not rounding <= _MOST_ROUNDING:
            raise Error(
                f"LeRobot is {rounding:.2e} from the traced graph in "
                f"float{64 if in_float64 else 32}; expected at most {_MOST_ROUNDING}. Either the "
                "trace misses something, or float32 cannot resolve this policy's actions"
            )
        self.tolerance = max(LIMIT, _TOLERANCE_PER_ROUNDING * rounding)

    def blobs(self) -> list[bytes]:
        return [array.tobytes() for seen in self._stored for array in seen.values()]

    def embedded(self) -> list[TestCase]:
        answers = self._answers
        chunks = [
            self._call("predict_chunk", index, chunk, answers.chunk_noise[index])
            for index, chunk in enumerate(self._stored_chunks, self._first)
        ]
        steps = [
            self._call("step", index, action, noise)
            for index, action, noise in zip(
                answers.shown, answers.actions, answers.step_noise, strict=True
            )
        ]
        return [
            TestCase("chunks", self.tolerance, chunks),
            TestCase("episode", self.tolerance, steps),
        ]

    def check(self, open_bundle: _Opener) -> list[str]:
        """Describes the bundle's errors against LeRobot, or raises if they are too large."""
        largest = open_bundle().verify(close=True).max_error
        if largest > LIMIT:
            chunks = self.bundle_chunks(open_bundle)[self._first : _OBSERVATIONS]
            ours = self._rms(chunks - self._exact_chunks)
            theirs = self._rms(self._stored_chunks - self._exact_chunks)
            if not ours <= _ROUNDING_ALLOWANCE * theirs:
                raise Error(
                    f"the bundle is {largest:.2e} from LeRobot, over the limit of {LIMIT:.0e}, and "
                    f"rounding does not explain it: its RMS error against float64 is {ours:.2e}, "
                    f"and LeRobot's {theirs:.2e}"
                )
        return [self._describe(largest)]

    def bundle_chunks(self, open_bundle: _Opener) -> _Actions:
        """On all the observations. They are computed once."""
        if self._bundle_chunks is not None:
            return self._bundle_chunks
        with open_bundle() as policy:
            return self._replay(policy)

    def _evaluate(self, trace: Trace, in_float64: bool) -> list[NDArray[np.floating]]:
        """The stored chunks, from the trace."""
        in_float32 = partial(trace.evaluate_rounded, dtype=torch.float32)
        evaluate = trace.evaluate_in_float64 if in_float64 else in_float32
        inputs = itertools.islice(self._answers.chunk_inputs(), self._first, _OBSERVATIONS)
        carried: dict[str, torch.Tensor] = {}
        return [evaluate(window, noise=noise, carried=carried).numpy() for window, noise in inputs]

    def _replay(self, policy: Policy) -> _Actions:
        policy.reset()
        indices = range(len(self._answers.chunks))
        self._bundle_chunks = np.stack([self._answers.chunk_of(policy, index) for index in indices])
        return self._bundle_chunks

    def _describe(self, largest: float) -> str:
        return f"largest error {largest:.1e} in normalised units, tolerance {self.tolerance:.1e}"

    def _rms(self, differences: NDArray[np.floating]) -> float:
        return float(np.sqrt(np.mean((differences / self._spreads) ** 2)))

    def _largest(self, differences: NDArray[np.floating]) -> float:
        return float(np.abs(differences / self._spreads).max())

    def _call(
        self,
        kind: Literal["step", "predict_chunk"],
        observation: int,
        expected: NDArray[np.float32],
        noise: Noise,
    ) -> TestCall:
        count = len(self._answers.observations[observation])
        blobs = list(range(observation * count, (observation + 1) * count))
        leftover = self._answers.leftovers[observation] if kind == "predict_chunk" else None
        return TestCall(
            kind,
            blobs,
            expected,
            packed(noise).tolist(),
            task=self._answers.tasks[observation],
            previous=leftover.previous.ravel().tolist() if leftover else (),
            delay=leftover.delay if leftover else 0,
            hints=self._hints[observation],
        )


class SixteenBitCases(Cases):
    """The same answers, with limits that follow from what rounding to `dtype` does to the trace."""

    def __init__(
        self, answers: Answers, trace: Trace, spreads: Sequence[float], dtype: str
    ) -> None:
        super().__init__(answers, trace, spreads, answers.effort.always_in_float64)
        self._dtype = dtype
        element = _SIXTEEN_BIT_TYPES[dtype]
        carried: dict[str, torch.Tensor] = {}
        rounded = np.stack(
            [
                trace.evaluate_rounded(window, element, noise, carried).numpy()
                for window, noise in answers.chunk_inputs()
            ]
        )
        if not np.isfinite(rounded).all():
            raise Error(f"rounding this policy to {dtype} gives NaN or infinite actions")
        errors = rounded - answers.chunks
        self._rms_limit = max(LIMIT, _ROUNDING_ALLOWANCE * self._rms(errors))
        self.tolerance = max(
            self.tolerance, _TOLERANCE_PER_SIXTEEN_BIT_ROUNDING * self._largest(errors)
        )

    def check(self, open_bundle: _Opener) -> list[str]:
        with open_bundle() as policy:
            chunks = self._replay(policy)
            error = self._rms(chunks - self._answers.chunks)
            if not error <= self._rms_limit:
                raise Error(
                    f"its RMS error against LeRobot is {error:.2e}, and rounding to {self._dtype} "
                    f"explains at most {self._rms_limit:.2e}; export with another dtype"
                )
            faint_inputs = list(self._faint_inputs(policy, chunks[0]))
            largest = policy.verify(close=True).max_error
        return [
            f"RMS error {error:.1e} in normalised units, limit {self._rms_limit:.1e}",
            self._describe(largest),
            *faint_inputs,
        ]

    def _faint_inputs(self, policy: Policy, first_chunk: NDArray[np.float32]) -> Iterator[str]:
        """Names each input whose effect does not stand clear of the rounding noise."""
        most_trials = self._answers.effort.sensitivity_trials
        if most_trials == 0:
            yield "how far each input moves the actions is not measured for so large a policy"
            return
        first, *others = self._answers.observations
        task, *other_tasks = dict.fromkeys(self._answers.tasks)
        trials = {name: [(first | {name: other[name]}, task) for other in others] for name in first}
        if other_tasks:
            trials["the task"] = [(first, other) for other in other_tasks]
        for name, changes in trials.items():
            effect = 0.0
            for observation, its_task in changes[:most_trials]:
                policy.reset(task=its_task)
                changed = policy.predict_chunk(observation, self._answers.chunk_noise[0])
                effect = max(effect, self._rms(changed - first_chunk) / self._rms_limit)
                if effect >= _LEAST_SENSITIVITY:
                    break
            else:
                yield (
                    f"{name} moves the actions by only {effect:.1f} times the limit, "
                    "so this check says little about it"
                )


class HintedCases(Cases):
    """With hints, a bundle of any type has to make LeRobot's choices, and so give its actions."""

    def __init__(
        self, answers: Answers, trace: Trace, spreads: Sequence[float], dtype: str
    ) -> None:
        if trace.draws or trace.carried or answers.history > 1:
            raise Error("greedy: expected a policy without draws, carried tensors or a history")
        self._rounding = _SIXTEEN_BIT_TYPES.get(dtype, torch.float32)
        super().__init__(answers, trace, spreads, in_float64=dtype == "fp32")

    def check(self, open_bundle: _Opener) -> list[str]:
        with open_bundle() as policy:
            alike = sum(
                self._chooses_alike(policy, each) for each in range(len(self._answers.chunks))
            )
            largest = policy.verify(close=True).max_error
        return [
            f"with near-ties settled as LeRobot does: {self._describe(largest)}",
            f"left to itself, it gives LeRobot's actions in {alike} of "
            f"{len(self._answers.chunks)} chunks",
        ]

    def _evaluate(self, trace: Trace, in_float64: bool) -> list[NDArray[np.floating]]:
        inputs = itertools.islice(self._answers.chunk_inputs(), _OBSERVATIONS)
        found = [hinted(trace, window, self._rounding) for window, _ in inputs]
        self._hints = [each.hints for each in found]
        return [each.chunk for each in found[self._first :]]

    def _chooses_alike(self, policy: Policy, index: int) -> bool:
        policy.reset()
        try:
            chunk = self._answers.chunk_of(policy, index)
        except Error:
            # Other choices may fail a check. Any other fault fails the test cases too.
            return False
        return self._largest(chunk - self._answers.chunks[index]) <= self.tolerance


def packed(noise: Noise) -> NDArray[np.float32]:
    """The values of all draws, one after another."""
    return np.asarray(np.concatenate([np.empty(0), *noise], axis=None), np.float32)


def tensors_of(observation: Observation) -> list[torch.Tensor]:
    return [torch.from_numpy(array) for array in observation.values()]

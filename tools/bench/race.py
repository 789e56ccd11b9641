"""Times several ways to compute one answer, in turns, so that all meet the same machine."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Chunk = NDArray[np.float32]

_IDLE_WINDOW_S = 0.02
_IDLE_LIMIT_S = 5


class BenchError(Exception):
    """The comparison would not be fair."""


@dataclass(frozen=True)
class Runner:
    """One runtime with one choice of settings."""

    runtime: str
    settings: str
    threads: int
    predict: Callable[[], Chunk]


def check(runner: Runner, expected: Chunk, spreads: Chunk, tolerance: float) -> float:
    """Gives the runner's largest error in normalised units, and refuses one past `tolerance`."""
    name = f"{runner.runtime} ({runner.settings})"
    actual = runner.predict()
    if actual.shape != expected.shape:
        raise BenchError(f"{name}: expected a chunk of shape {expected.shape}, got {actual.shape}")
    error = float(np.max(np.abs(actual - expected) / spreads))
    if not error <= tolerance:
        raise BenchError(f"{name}: expected to be within {tolerance:g} of LeRobot, got {error:.2g}")
    return error


def race(runners: Sequence[Runner], rounds: int) -> list[list[float]]:
    """Gives each runner's milliseconds in each round. The order of turns rotates."""
    times: list[list[float]] = [[] for _ in runners]
    for round_number in range(rounds):
        for turn in range(len(runners)):
            index = (round_number + turn) % len(runners)
            wait_until_idle()
            start = time.perf_counter()
            runners[index].predict()
            times[index].append((time.perf_counter() - start) * 1000)
    return times


def fastest(runners: Sequence[Runner], rounds: int) -> Runner:
    if len(runners) == 1:
        return runners[0]
    medians = [statistics.median(times) for times in race(runners, rounds)]
    return runners[medians.index(min(medians))]


def wait_until_idle() -> None:
    """Thread pools spin after their work, which would take a core from the next runner."""
    deadline = time.monotonic() + _IDLE_LIMIT_S
    while time.monotonic() < deadline:
        before = time.process_time()
        time.sleep(_IDLE_WINDOW_S)
        if time.process_time() - before < _IDLE_WINDOW_S / 20:
            return
    raise BenchError(f"threads still spin after {_IDLE_LIMIT_S} s; unset OMP_WAIT_POLICY")

"""Finds where LeRobot's bins of a state begin, in robot units and to the bit.

Normalising and digitising are both monotonic in float32, whatever they round. So a joint's bin is
the number of thresholds that its raw value has passed, and the runtime repeats no arithmetic.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actuon import Error

# A float's ordinal is its bits without the sign, negated if it is negative. They sort as floats do.
_LAST_ORDINAL = 0x7F7FFFFF


@dataclass(frozen=True, eq=False)
class StateBins:
    """The bins of one of a policy's inputs.

    Attributes:
        input_index: Its place among the signature's inputs.
        bins: The numbers that a prompt may hold.
        directions: [joints]: 1 where the bins rise with the value, and -1 where they fall.
        thresholds: [joints, bins - 1]: the least ordinal, times the direction, that reaches each
            bin but the first. It is that of infinity if no finite value does.
    """

    input_index: int
    bins: range
    directions: NDArray[np.int64]
    thresholds: NDArray[np.int64]

    def labels(self, form: str) -> list[str]:
        return list(map(form.format, self.bins))

    def edges(self) -> NDArray[np.float32]:
        """States [n, joints] on both sides of every threshold, which reach all that any can."""
        ordinals = np.concatenate([self.thresholds.T - 1, self.thresholds.T])
        return _floats(ordinals * self.directions)


def find_state_bins(
    input_index: int,
    joints: int,
    bin_states: Callable[[NDArray[np.float32]], ArrayLike],
    bins: range = range(-1, 256),
) -> StateBins:
    """Bisects over all of float32, in about 35 calls of `bin_states`.

    Args:
        input_index: The state's place among the signature's inputs.
        joints: Its size.
        bin_states: Takes raw states [n, joints], which may be any finite values, to the numbers
            [n, joints] that LeRobot writes into the prompt.
        bins: The numbers that it may give.
    """

    def index_of(ordinals: NDArray[np.int64]) -> NDArray[np.int64]:
        numbers = np.asarray(bin_states(_floats(ordinals)), np.int64)
        if numbers.shape != ordinals.shape:
            raise Error(f"state bins: expected the shape {ordinals.shape}, got {numbers.shape}")
        if numbers.min() < bins[0] or numbers.max() > bins[-1]:
            raise Error(
                f"state bins: expected {bins[0]} to {bins[-1]}, "
                f"got {numbers.min()} to {numbers.max()}"
            )
        return numbers - bins.start

    least, greatest = index_of(np.tile([[-_LAST_ORDINAL], [_LAST_ORDINAL]], joints))
    directions = np.where(least <= greatest, 1, -1)
    wanted = np.arange(1, len(bins))[:, None]
    low: NDArray[np.int64] = np.full((len(wanted), joints), -_LAST_ORDINAL)
    high: NDArray[np.int64] = np.full_like(low, _LAST_ORDINAL + 1)
    while (low < high).any():
        middle = (low + high) // 2
        reached = index_of(middle * directions) >= wanted
        high = np.where(reached, middle, high)
        low = np.where(reached, low, np.minimum(middle + 1, high))
    found = StateBins(input_index, bins, directions, high.T)
    _check_thresholds(found, index_of)
    return found


def _floats(ordinals: NDArray[np.int64]) -> NDArray[np.float32]:
    magnitudes = np.minimum(np.abs(ordinals), _LAST_ORDINAL).astype(np.int32).view(np.float32)
    return np.where(ordinals < 0, -magnitudes, magnitudes)


def _check_thresholds(
    found: StateBins, index_of: Callable[[NDArray[np.int64]], NDArray[np.int64]]
) -> None:
    """Bisection gives thresholds for any function, so try them where it has not been."""
    generator = np.random.default_rng(0)
    edges = found.thresholds.T
    anywhere = generator.integers(-_LAST_ORDINAL, _LAST_ORDINAL, edges.shape)
    ordinals = np.concatenate([edges - 1, edges, (edges[:-1] + edges[1:]) // 2, anywhere])
    # Shuffling each joint apart shows up one whose bin depends on another.
    ordinals = generator.permuted(ordinals.clip(-_LAST_ORDINAL, _LAST_ORDINAL), axis=0)
    expected = index_of(ordinals * found.directions)
    for joint, thresholds in enumerate(found.thresholds):
        passed = np.searchsorted(thresholds, ordinals[:, joint], side="right")
        wrong = np.flatnonzero(passed != expected[:, joint])
        if len(wrong):
            row = wrong[0]
            value = _floats(ordinals * found.directions)[row, joint]
            raise Error(
                f"state bins, joint {joint}: expected bins that only rise or only fall with its "
                f"value, and so {found.bins[passed[row]]} at {value}; "
                f"got {found.bins[expected[row, joint]]}"
            )

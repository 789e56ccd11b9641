"""The statistics of a policy whose own steps normalise, in place of LeRobot's normaliser."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from actuon import Error
from actuon.export.samples import Statistics


@dataclass(frozen=True)
class OwnScaling:
    inputs: Mapping[str, Statistics]
    """By the policy's name for the feature."""
    action: Statistics
    spreads: NDArray[np.float32]
    """Each joint's robot units per normalised unit."""
    is_relative: list[bool]


def checked_range(
    name: str, statistics: Statistics, size: int | None = None
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The "min" and "max" of a feature, which LeRobot would otherwise leave unscaled."""
    cure = "Save the processors again with the statistics of the training data"
    if not {"min", "max"} <= statistics.keys():
        raise Error(
            f"{name}: expected the statistics 'min' and 'max', got "
            f"{', '.join(statistics) or 'none'}. {cure}"
        )
    low, high = statistics["min"], statistics["max"]
    if not low.shape == high.shape == (low.size if size is None else size,):
        raise Error(
            f"{name}: expected 'min' and 'max' to have shape [{size or low.size}], got "
            f"{list(low.shape)} and {list(high.shape)}. {cure}"
        )
    for index in np.flatnonzero(~(np.isfinite(low) & np.isfinite(high) & (low <= high))):
        raise Error(
            f"{name}: expected a finite range, got {low[index]:g} to {high[index]:g} at index "
            f"{index}. {cure}"
        )
    return low, high

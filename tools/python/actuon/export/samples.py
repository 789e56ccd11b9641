"""Made-up observations that resemble real ones: smooth frames, and states in the training range."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Observation = dict[str, NDArray[Any]]
Statistics = Mapping[str, NDArray[np.float32]]

_WAVES = 6
_MOST_CYCLES_PER_FRAME = 4


def smooth_frame(height: int, width: int, random: np.random.Generator) -> NDArray[np.uint8]:
    """An RGB frame of a few long waves over a tint.

    Every frame of white noise looks alike to a network, so such frames would test little.
    """
    rows = np.linspace(0, 1, height)[:, None, None]
    columns = np.linspace(0, 1, width)[None, :, None]
    frame = np.tile(random.uniform(0.3, 0.7, 3), (height, width, 1))
    for _ in range(_WAVES):
        down, across = random.uniform(-_MOST_CYCLES_PER_FRAME, _MOST_CYCLES_PER_FRAME, 2)
        wave = np.sin(2 * np.pi * (down * rows + across * columns + random.uniform()))
        frame += wave * random.uniform(-0.2, 0.2, 3)
    pixels: NDArray[np.uint8] = np.rint(255 * frame.clip(0, 1)).astype(np.uint8)
    return pixels


def vector_in_range(
    shape: tuple[int, ...], statistics: Statistics, random: np.random.Generator
) -> NDArray[np.float32]:
    """A vector from the narrowest range that `statistics` give, or else from -1 to 1."""
    low: NDArray[np.float32] = np.full(shape, -1, np.float32)
    high: NDArray[np.float32] = np.full(shape, 1, np.float32)
    if "mean" in statistics and "std" in statistics:
        low, high = statistics["mean"] - statistics["std"], statistics["mean"] + statistics["std"]
    else:
        for lower, upper in (("q10", "q90"), ("q01", "q99"), ("min", "max")):
            if lower in statistics and upper in statistics:
                low, high = statistics[lower], statistics[upper]
                break
    vector = low + (high - low) * random.uniform(size=shape)
    if "min" in statistics and "max" in statistics:
        vector = vector.clip(statistics["min"], statistics["max"])
    return vector.astype(np.float32)

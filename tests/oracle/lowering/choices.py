"""Top-k, gather and scatter, which work on the lines `[o, :, n]` of [outer, length, inner]."""

import math

import numpy as np

from tests.oracle import schema, tosa


def unless_nan(x, indices):
    """TOSA's ARGMAX gives the place of a NaN, where ours gives no index."""
    return tosa.select(x.is_nan().any(1), schema.NOT_AN_INTEGER, indices)


def top_k(step, x):
    places = tosa.constant(np.arange(x.shape[1]).reshape(1, -1, 1), tosa.INT32)
    free, found = tosa.constant(np.ones(x.shape), tosa.BOOL), []
    for _ in range(step["views"][-1]["shape"][1]):
        # Minus infinity cannot itself mark what is taken, since the line may hold it.
        largest = free & x.equals(tosa.select(free, x, -math.inf).max(1))
        found.append(tosa.select(largest, tosa.constant(1, tosa.FP32), 0).argmax(1))
        free &= ~places.equals(found[-1])
    return unless_nan(x, tosa.concatenate(found, 1))


def bounded(indices, last):
    """Which are from 0 to `last`, and the indices with 0 for the others, as TOSA requires."""
    inside = (indices >= 0) & (indices <= last)
    return inside, tosa.select(inside, indices, 0)


def to_lines(x):
    return x.transpose(0, 2, 1).reshape(-1, x.shape[1], 1)


def from_lines(lines, outer):
    return lines.reshape(outer, -1, lines.shape[1]).transpose(0, 2, 1)


def gather(step, data, indices):
    inside, indices = bounded(indices, data.shape[1] - 1)
    lines = tosa.gather(to_lines(data), to_lines(indices).reshape(-1, indices.shape[1]))
    missing = {"int32": schema.NOT_AN_INTEGER, "uint8": 0}.get(step["views"][-1]["type"], math.nan)
    return tosa.select(inside, from_lines(lines, data.shape[0]), missing)


def scatter(step, data, indices, updates):
    inside, indices = bounded(indices, data.shape[1] - 1)
    lines, indices, updates = map(to_lines, (data, indices, updates))
    # One update at a time, since SCATTER forbids equal indices.
    for place in range(indices.shape[1]):
        index = indices.slice(1, place, 1).reshape(-1, 1)
        lines = tosa.scatter(lines, index, updates.slice(1, place, 1))
    return tosa.select((~inside).any(1), math.nan, from_lines(lines, data.shape[0]))

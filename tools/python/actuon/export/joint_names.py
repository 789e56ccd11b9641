"""Puts a dataset's joints in the order of training, and sees whether they are the same joints."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from actuon import Error
from actuon.export.dataset import Column
from actuon.export.samples import Statistics

Kind = Literal["unknown", "position", "velocity"]
_Warn = Callable[[str], object]

_PAIRS = (("mean", "std"), ("q01", "q99"), ("q10", "q90"), ("min", "max"))

# Distances between two joints' statistics, of which 1 is a shift by one spread or a factor of e.
_SAME = 1e-4
_ALIKE = 0.3
_UNLIKE = 1.0
_FAR = 3.0
_DEGREES_PER_RADIAN = math.degrees(1)


class _Ranges(NamedTuple):
    centres: NDArray[np.float64]
    spreads: NDArray[np.float64]

    def at(self, order: Sequence[int]) -> "_Ranges":
        return _Ranges(self.centres[list(order)], self.spreads[list(order)])


def are_names(names: Sequence[object], count: int) -> bool:
    """Some datasets name the axis, or a group, and LeRobot copies that into config.json."""
    is_text = all(isinstance(name, str) and name and name.isprintable() for name in names)
    return is_text and len(set(names)) == len(names) == count


def order_by_name(column: Column, trained: Sequence[str]) -> list[int]:
    """The dataset's index of each of the `trained` joints."""
    if set(column.names) != set(trained):
        raise Error(
            f"{column.name}: expected the joints of config.json's action_feature_names, "
            f"{', '.join(trained)}; the dataset has {', '.join(column.names)}. Give the dataset "
            "that the policy was trained on"
        )
    return [column.names.index(name) for name in trained]


def order_by_statistics(
    column: Column, trained: Statistics, order: Sequence[int] | None, warn: _Warn
) -> list[int]:
    """The dataset's index of each trained joint. An `order` that names have given is checked."""
    count = column.shape[0]
    places = list(range(count) if order is None else order)
    ranges = _ranges(trained, column.statistics, count, count)
    if ranges is None:
        return places
    ours, theirs = ranges[0], ranges[1].at(places)
    labels = _labels(column, places)
    distances = _distances(ours, theirs)
    if (distances.diagonal() <= _SAME).all():
        return places

    if moved := _exchanged(distances, _SAME, _SAME):
        twins = (distances[list(moved)] <= _SAME).sum(axis=1) > 1
        if order is None and not twins.any():
            warn(
                f"{column.name}: the dataset has the statistics of training in another order "
                f"({_moves(moved, labels)}); the bundle keeps the order of training"
            )
            return [moved.get(place, place) for place in places]
    if moved := moved or _exchanged(distances, _ALIKE, _UNLIKE):
        raise Error(
            f"{column.name}: expected the joints in the order of training, but by their statistics "
            f"{_moves(moved, labels)}. Give the dataset that the policy was trained on"
        )
    if strangers := list(_strangers(ours, theirs, distances.diagonal(), labels)):
        warn(
            f"{column.name}: the dataset may have another unit, calibration or order than "
            f"training had, and then so would its robot: {'; '.join(strangers)}"
        )
    elif order is None and are_names(column.names, count):
        warn(
            f"{column.name}: the dataset's statistics are not those of training, so check that "
            f"the policy was trained on {', '.join(labels)}, in this order"
        )
    return places


def kinds_of(action: Column, state: Column | None, relative: Sequence[bool]) -> Iterator[Kind]:
    """In the dataset's order. Holding repeats a position, so a name alone does not make one.

    It could be that of a change in position. A target lies where the joint was seen to be.
    """
    for index, name in enumerate(action.names):
        if name.endswith(".vel") and not relative[index]:
            yield "velocity"
        elif name.endswith(".pos") and state is not None and name in state.names:
            yield "position" if relative[index] or _follows(action, state, name) else "unknown"
        else:
            yield "unknown"


def _follows(action: Column, state: Column, name: str) -> bool:
    ranges = _ranges(action.statistics, state.statistics, len(action.names), len(state.names))
    if ranges is None:
        return False
    distances = _distances(*ranges)
    return bool(distances[action.names.index(name), state.names.index(name)] < _UNLIKE)


def _ranges(
    first: Statistics, second: Statistics, first_count: int, second_count: int
) -> tuple[_Ranges, _Ranges] | None:
    """By the best pair of statistics that both have."""

    def read(statistics: Statistics, pair: tuple[str, str], count: int) -> _Ranges | None:
        if any(np.shape(statistics.get(key, ())) != (count,) for key in pair):
            return None
        low, high = values = np.array([statistics[key] for key in pair], np.float64)
        if not np.isfinite(values).all():
            return None
        return _Ranges(low, high) if "mean" in pair else _Ranges((low + high) / 2, (high - low) / 2)

    for pair in _PAIRS:
        one, other = read(first, pair, first_count), read(second, pair, second_count)
        if one is not None and other is not None:
            return one, other
    return None


def _distances(first: _Ranges, second: _Ranges) -> NDArray[np.float64]:
    """[first's joints, second's joints]"""

    def widths(ranges: _Ranges) -> NDArray[np.float64]:
        # A still joint has none, and the checkpoint's float32 has rounded its centre.
        least: NDArray[np.float64] = 1e-2 * np.abs(ranges.centres) + 1e-9
        return np.maximum(ranges.spreads, least)

    rows, columns = widths(first)[:, None], widths(second)[None]
    shifts = np.abs(first.centres[:, None] - second.centres[None]) / np.maximum(rows, columns)
    distances: NDArray[np.float64] = shifts + np.abs(np.log(rows / columns))
    return distances


def _exchanged(distances: NDArray[np.float64], near: float, far: float) -> dict[int, int]:
    """The places whose statistics have gone to one another, and where each has gone."""
    nearest = {
        place: int(row.argmin())
        for place, row in enumerate(distances)
        if row.min() <= near < row[place]
    }
    moved: dict[int, int] = {}
    # One joint that is far from its place gives away a ring in which the others are similar.
    for first in (place for place in nearest if distances[place, place] > far):
        ring, place = {}, first
        while place in nearest and place not in ring:
            ring[place] = nearest[place]
            place = nearest[place]
        if place == first:
            moved |= ring
    return dict(sorted(moved.items()))


def _strangers(
    ours: _Ranges, theirs: _Ranges, distances: NDArray[np.float64], labels: Sequence[str]
) -> Iterator[str]:
    for place in np.flatnonzero(distances > _FAR):
        here, trained = theirs.spreads[place], ours.spreads[place]
        hint = ""
        if math.isclose(here, trained * _DEGREES_PER_RADIAN, rel_tol=0.3):
            hint = ", like degrees for radians"
        elif math.isclose(trained, here * _DEGREES_PER_RADIAN, rel_tol=0.3):
            hint = ", like radians for degrees"
        yield (
            f"{labels[place]} is {theirs.centres[place]:.3g} +- {here:.3g}, and was "
            f"{ours.centres[place]:.3g} +- {trained:.3g}{hint}"
        )


def _labels(column: Column, places: Sequence[int]) -> list[str]:
    has_names = are_names(column.names, len(places))
    return [column.names[place] if has_names else f"joint {place}" for place in places]


def _moves(moved: dict[int, int], labels: Sequence[str]) -> str:
    return ", ".join(f"{labels[to]} was at index {place}" for place, to in moved.items())

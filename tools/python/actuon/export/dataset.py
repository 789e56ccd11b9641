"""The metadata of a LeRobot dataset, in format 2 or 3.

`LeRobotDatasetMetadata` refuses format 2, and turns to the Hub when a folder lacks a file.
"""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from actuon import Error
from actuon.export.configuration import read_json
from actuon.export.dataset_files import INFO, locate_dataset
from actuon.export.errors import explained
from actuon.export.samples import Statistics

_CHANNELS = ("channel", "channels", "rgb")


@dataclass(frozen=True)
class Column:
    """One feature of a dataset."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    """A camera's is [height, width, channels]."""
    names: tuple[str, ...]
    """As many as the dataset gives, which need not be one for each element."""
    statistics: Statistics

    @property
    def is_camera(self) -> bool:
        return self.dtype in ("image", "video")


class Dataset:
    def __init__(self, dataset: str | os.PathLike[str]) -> None:
        self.name = os.fspath(dataset)
        self.files = locate_dataset(dataset)
        self.info = read_json(self.files.root / INFO)
        version = self.info.get("codebase_version")
        if not str(version).startswith(("v2.", "v3.")):
            raise Error(
                f"dataset {self.name}: expected the codebase_version v2.x or v3.x, got {version!r}"
            )
        self.has_file_per_episode = str(version).startswith("v2.")
        rate = self.info.get("fps")
        if not isinstance(rate, int | float) or not 0 < rate < math.inf:
            raise Error(f"dataset {self.name}: expected a positive fps in {INFO}, got {rate!r}")
        self.frame_rate = float(rate)
        robot_type = str(self.info.get("robot_type") or "")
        self.robot_type = "" if robot_type == "unknown" else robot_type
        with explained(f"dataset {self.name}: cannot read its statistics"):
            statistics = self._statistics()
        with explained(f"dataset {self.name}: cannot read the features in {INFO}"):
            self.columns = {
                name: _column(name, feature, statistics.get(name, {}))
                for name, feature in self.info["features"].items()
            }

    def cameras(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.is_camera]

    def tasks(self) -> list[str]:
        with explained(f"dataset {self.name}: cannot read its tasks"):
            if self.has_file_per_episode:
                tasks = [line["task"] for line in _lines(self.files.find("meta/tasks.jsonl"))]
            elif path := self.files.find("meta/tasks.parquet"):
                from lerobot.datasets.io_utils import load_tasks

                tasks = list(load_tasks(path.parents[1]).index)
            else:
                tasks = []
        return [task for task in tasks if isinstance(task, str)]

    def _statistics(self) -> Mapping[str, Statistics]:
        if path := self.files.find("meta/stats.json"):
            return _arrays(read_json(path))
        if self.has_file_per_episode and (path := self.files.find("meta/episodes_stats.jsonl")):
            from lerobot.datasets.compute_stats import aggregate_stats

            episodes = [_arrays(line["stats"]) for line in _lines(path)]
            return _arrays(aggregate_stats(episodes))
        return {}


def _column(name: str, feature: Mapping[str, Any], statistics: Statistics) -> Column:
    shape, names = tuple(map(int, feature["shape"])), _flat_names(feature.get("names"))
    if feature["dtype"] in ("image", "video") and len(shape) == 3:
        # Some datasets' axes are named in the wrong order, so the sizes come first.
        is_first, is_last = shape[0] <= 4, shape[2] <= 4
        if is_first and (not is_last or (names and names[0] in _CHANNELS)):
            shape = (*shape[1:], shape[0])
    return Column(name, feature["dtype"], shape, names, statistics)


def _flat_names(names: Any) -> tuple[str, ...]:
    """Of a list, of lists by group, or of indices by name."""
    if isinstance(names, str):
        return (names,)
    if isinstance(names, list):
        return tuple(name for each in names for name in _flat_names(each))
    if not isinstance(names, dict):
        return ()
    if all(isinstance(index, int) for index in names.values()):
        is_whole = sorted(names.values()) == list(range(len(names)))
        return tuple(sorted(names, key=names.__getitem__)) if is_whole else ()
    plain = _flat_names(list(names.values()))
    if len(set(plain)) == len(plain):
        return plain
    return tuple(f"{group}.{name}" for group, each in names.items() for name in _flat_names(each))


def _arrays(statistics: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    return {
        feature: {key: np.atleast_1d(np.array(values, np.float64)) for key, values in each.items()}
        for feature, each in statistics.items()
        if isinstance(each, Mapping)
    }


def _lines(path: Path | None) -> list[Any]:
    lines = path.read_text(encoding="utf-8").split("\n") if path else []
    return [json.loads(line) for line in lines if line.strip()]
